"""Other people's priors, made to yield episodes so that they pass through the same store and loader."""

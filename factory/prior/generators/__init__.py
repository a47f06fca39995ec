"""What makes episodes: O'Prior, the TabICL wrappers and a user's function, behind one protocol."""

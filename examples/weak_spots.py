"""Find the kinds of task that a model is bad at. Put your own in place of the logistic regression.

python examples/weak_spots.py releases/first
"""

import sys

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import factory

model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
result = factory.evaluate(model, on=sys.argv[1], by=["scm.family", "shape.classes", "realism.missingness"])
print(result)

# A low score may only mean a hard task. A gap to the forest that is wider than its margin is the model's own.
groups = result.summary().query("by != '' and gap + gap_margin < 0")
for (_, _, key, group), gap in groups["gap"].nsmallest(3).items():
    print(f"Weak spot: where {key} is {group}, the model is {-gap:.3f} behind a forest.")

"""Find a rare protein location in the bundled yeast table, from Python."""

from importlib.resources import files

from pyarrow import csv
from sklearn.metrics import recall_score

from rarewood import DEFWSelector, PTHSClassifier, load

table = csv.read_csv(files("rarewood") / "examples" / "yeast.csv").drop_columns("protein")
known, new = table[:1100], table[1100:]

model = PTHSClassifier(random_state=0).fit(known, "site")
low, high = model.validation_["intervals"]["tpr_tnr"]
print(f"Expected TPR x TNR: {model.validation_['tpr_tnr']:.2f} ({low:.2f} to {high:.2f})")

model.save("yeast.rw")
model.report().save("yeast.html")
predicted = load("yeast.rw").predict(new)
print(f"On new rows: {recall_score(new['site'], predicted, average=None).prod():.2f}")

selector = DEFWSelector(n_features=3, random_state=0).fit(known, "site")
print("Most telling features:", *selector.get_feature_names_out())

"""Small scripts, one for each shape and trap, each written with its repair as a diff.

Lines that start with `-` are in the leaky script alone, and those with `+` in its honest twin.
`# leak` marks the lines that a finding may name.
"""

import re
import sqlite3
import textwrap
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

# Only what a script uses is imported, which keeps its audit short.
_IMPORTS = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "pl": "import polars as pl",
    "torch": "import torch",
    "sqlite3": "import sqlite3",
    "XGBClassifier": "from xgboost import XGBClassifier",
    "lgb": "import lightgbm as lgb",
    "SMOTE": "from imblearn.over_sampling import SMOTE",
    "RandomUnderSampler": "from imblearn.under_sampling import RandomUnderSampler",
} | {
    name: f"from sklearn.{module} import {name}"
    for module, names in {
        "compose": "make_column_transformer",
        "datasets": "load_iris load_diabetes load_digits",
        "decomposition": "PCA",
        "feature_extraction.text": "TfidfVectorizer",
        "feature_selection": "SelectKBest",
        "impute": "SimpleImputer",
        "linear_model": "LogisticRegression Ridge",
        "metrics": "accuracy_score mean_squared_error r2_score roc_auc_score",
        "model_selection": "GridSearchCV KFold StratifiedKFold TimeSeriesSplit "
        "cross_val_predict cross_val_score train_test_split",
        "naive_bayes": "GaussianNB MultinomialNB",
        "neighbors": "KNeighborsClassifier",
        "pipeline": "make_pipeline",
        "preprocessing": "LabelEncoder MinMaxScaler StandardScaler",
        "tree": "DecisionTreeClassifier",
        "utils": "resample",
    }.items()
    for name in names.split()
}

_CUSTOMERS = 'df = pd.read_csv("customers.csv")\nF = ["age", "spend", "visits"]\n'
_SPLIT = "X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y)\n"
_SCORE = "print(GaussianNB().fit(X_train, y_train).score(X_test, y_test))\n"
_SCORE_FRAMES = "print(GaussianNB().fit(train[F], train.churn).score(test[F], test.churn))\n"
_PIECES = {
    "CUSTOMERS": _CUSTOMERS,
    "SPLIT": _SPLIT,
    "SCORE": _SCORE,
    "SCORE FRAMES": _SCORE_FRAMES,
}


@dataclass(frozen=True)
class Case:
    kind: str
    diff: str
    options: dict = field(default_factory=dict)

    def source(self, leaky):
        lines = []
        for line in textwrap.dedent(self.diff).strip("\n").splitlines():
            if line[0] in (" ", "-" if leaky else "+"):
                lines += _PIECES.get(line[2:], line[2:]).splitlines()
        words = set(re.findall(r"\w+", "\n".join(lines)))
        return "\n".join([*(line for name, line in _IMPORTS.items() if name in words), *lines, ""])


def write_data(folder):
    rng, n = np.random.default_rng(0), 400
    age, spend = rng.integers(18, 80, n), rng.lognormal(3, 1, n).round(2)
    visits = rng.poisson(4, n)
    churn = (rng.logistic(size=n) < (age - 60) / 15 + (4 - visits) / 2).astype(int)
    words = np.array([f"word{i}" for i in range(300)])
    customers = pd.DataFrame(
        {
            "id": np.arange(n) + 1000,
            "age": age,
            "spend": spend,
            "visits": visits,
            "income": np.where(rng.random(n) < 0.1, np.nan, rng.normal(50, 10, n).round(3)),
            "city": rng.choice([f"city{i}" for i in range(25)], n),
            "plan": rng.choice(["basic", "plus", "rare", None], n, p=[0.8, 0.16, 0.01, 0.03]),
            "household": np.arange(n) // 4,
            "year": rng.integers(2015, 2025, n),
            "note": [" ".join(rng.choice(words[c * 50 :], 12)) for c in churn],
            "churn": churn,
        }
    )
    customers.to_csv(folder / "customers.csv", index=False)
    customers[:300].to_csv(folder / "train.csv", index=False)
    customers[300:].to_csv(folder / "test.csv", index=False)
    pd.concat([customers, customers[::5]]).to_csv(folder / "repeated.csv", index=False)
    numbers = customers[["age", "spend", "visits", "churn"]].to_numpy()
    np.savetxt(folder / "numbers.txt", numbers)
    np.savez(folder / "arrays.npz", X=np.c_[numbers[:, :3], rng.normal(size=(n, 5))], y=churn)
    customers.assign(spend=[f"${value:,}" for value in spend]).to_csv(folder / "money.csv")
    orders = pd.DataFrame({"id": rng.choice(customers["id"], 900), "amount": rng.gamma(2, 9, 900)})
    orders.to_csv(folder / "orders.csv", index=False)
    customers.drop(columns="churn").to_csv(folder / "features.csv", index=False)
    labels = customers[["id", "churn"]].sample(frac=1, random_state=0)
    labels.to_csv(folder / "labels.csv", index=False)
    (folder / "shop.db").unlink(missing_ok=True)
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        customers.to_sql("customers", database, index=False)
        orders.to_sql("orders", database, index=False)
        database.execute("create view rates as select city, avg(churn) r from customers group by 1")
    days = pd.date_range("2020-01-01", periods=n)
    close = (100 + rng.normal(size=n).cumsum()).round(3)
    prices = pd.DataFrame({"date": days, "close": close, "volume": rng.lognormal(size=n).round(3)})
    prices.to_csv(folder / "prices.csv", index=False)
    prices[::-1].to_csv(folder / "newest_first.csv", index=False)


CASES = {
    "target encoding": Case(
        "label",
        """
          CUSTOMERS
        - df["rate"] = df.groupby("city").churn.transform("mean")  # leak
          train, test = train_test_split(df, stratify=df.churn)
        + rates = train.groupby("city").churn.mean()
        + train, test = (t.assign(rate=t.city.map(rates).fillna(0.3)) for t in (train, test))
          F += ["rate"]
          model = LogisticRegression(max_iter=999).fit(train[F], train.churn)
          print(roc_auc_score(test.churn, model.predict_proba(test[F])[:, 1]))
        """,
    ),
    "label among the features": Case(
        "label",
        """
          CUSTOMERS
        - df["band"] = df.churn * 2 + (df.age > 50)  # leak
        + df["band"] = df.visits * 2 + (df.age > 50)
          X, y = df[F + ["band"]], df.churn.map({0: "stays", 1: "leaves"})
          SPLIT
          SCORE
        """,
    ),
    "selection hidden by a clear signal": Case(
        "label",
        """
          with np.load("arrays.npz") as data:
              X, y = data["X"], data["y"]
        - X = SelectKBest(k=2).fit_transform(X, y)  # leak
        - model = GaussianNB()
        + model = make_pipeline(SelectKBest(k=2), GaussianNB())
          print(cross_val_score(model, X, y, cv=StratifiedKFold(5, shuffle=True), n_jobs=-1))
        """,
    ),
    "search on all rows": Case(
        "label",
        """
          CUSTOMERS
          X, y = df[F], df.churn
          SPLIT
          search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3, 9, 27]}, cv=2)
        - best = search.fit(X, y).best_params_  # leak
        + best = search.fit(X_train, y_train).best_params_
          print(KNeighborsClassifier(**best).fit(X_train, y_train).score(X_test, y_test))
        """,
    ),
    "early stopping": Case(
        "label",
        """
          CUSTOMERS
          X, y = df[F], df.churn
          SPLIT
        - model = XGBClassifier(n_estimators=8, learning_rate=0.05, early_stopping_rounds=3)
        + model = XGBClassifier(n_estimators=8, learning_rate=0.05)
          model.fit(X_train, y_train, eval_set=[(X_test, y_test)])  # leak
          model.save_model("model.json")
          print(accuracy_score(model.predict(X_test), y_test))
        """,
    ),
    "threshold, with validation rows": Case(
        "label",
        """
          CUSTOMERS
          train, rest = train_test_split(df, test_size=0.5)
          val, test = train_test_split(rest, test_size=0.5)
          model = GaussianNB().fit(train[F], train.churn)
        - tuning = test
        + tuning = val
          p, cuts = model.predict_proba(tuning[F])[:, 1], [0.2, 0.4, 0.6, 0.8]
          cut = max(cuts, key=lambda cut: ((p > cut) == tuning.churn).mean())  # leak
          print(accuracy_score(test.churn, model.predict_proba(test[F])[:, 1] > cut))
        """,
    ),
    "best of three models": Case(
        "label",
        """
          CUSTOMERS
          X, y = df[F], df.churn
          SPLIT
          models = [GaussianNB(), KNeighborsClassifier(), DecisionTreeClassifier()]
          assert models[0].fit(X_train, y_train).score(X_test, y_test) > 0.6
          scores = [m.fit(X_train, y_train).score(X_test, y_test) for m in models]  # leak
        - best = models[np.argmax(scores)]  # leak
        + best = models[0]
          print(roc_auc_score(y_test, best.predict_proba(X_test)[:, 1]))
        """,
    ),
    "best of several splits": Case(
        "label",
        """
          CUSTOMERS
          def score(seed):
              train, test = train_test_split(df, random_state=seed)  # leak
              model = GaussianNB().fit(train[F], train.churn)
              return model.score(test[F], test.churn)  # leak
        - best = max(range(3), key=score)  # leak
        - print(score(best))
        + print(np.mean([score(seed) for seed in range(3)]))
        """,
    ),
    "two sets of rows scored by one line": Case(
        "label",
        """
          CUSTOMERS
          train, val, test = df[:200], df[200:300], df[300:]
          model = XGBClassifier(n_estimators=8, early_stopping_rounds=2)
        - model.fit(train[F], train.churn, eval_set=[(df[F], df.churn)])  # leak
        + model.fit(train[F], train.churn, eval_set=[(val[F], val.churn)])
          print([model.score(rows[F], rows.churn) for rows in (train, val, test)])
        """,
    ),
    "native booster": Case(
        "label",
        """
          train, test = pd.read_csv("train.csv"), pd.read_csv("test.csv")
          F = ["age", "spend", "visits"]
          fitted, held = (lgb.Dataset(t[F], t.churn) for t in (train, test))
        - stop = [lgb.early_stopping(2)]
        + stop = []
          booster = lgb.train({"verbose": -1}, fitted, 9, [held], callbacks=stop)  # leak
          print(roc_auc_score(test.churn, booster.predict(test[F])))
        """,
    ),
    "scaler, after dummies and codes": Case(
        "preprocessing",
        """
          CUSTOMERS
          df["city"] = LabelEncoder().fit_transform(df.city)
          df["year"] = pd.factorize(df.year)[0]
          X = pd.get_dummies(df[F + ["city", "year", "plan"]], columns=["plan", "visits"])
          y = pd.factorize(df.churn)[0]
        - X = StandardScaler().fit_transform(X)  # leak
          SPLIT
        + scaler = StandardScaler().fit(X_train)
        + X_train, X_test = scaler.transform(X_train), scaler.transform(X_test)
          SCORE
        """,
    ),
    "range of small counts": Case(
        "preprocessing",
        """
          X, y = load_digits(return_X_y=True)
        - X = MinMaxScaler().fit_transform(X)  # leak
        + X = X / 16
          SPLIT
          SCORE
        """,
    ),
    "mode that the training rows settle": Case(
        "preprocessing",
        """
          CUSTOMERS
        - df["plan"] = df.plan.fillna(df.plan.mode()[0])  # leak
        + df["plan"] = df.plan.fillna("basic")
          X, y = pd.get_dummies(df[F + ["plan"]]), df.churn
          SPLIT
          SCORE
        """,
    ),
    "idle imputer": Case(
        "preprocessing",
        """
          CUSTOMERS
          X, y = df[F], df.churn
        - X = SimpleImputer().fit_transform(X)  # leak
        + X = SimpleImputer(strategy="constant").fit_transform(X)
          SPLIT
          SCORE
        """,
    ),
    "test rows scaled by themselves": Case(
        "preprocessing",
        """
          data = np.loadtxt("numbers.txt")
          np.random.shuffle(data)
          X_train, X_test = data[:300, :3], data[300:, :3]
          y_train, y_test = data[:300, 3], data[300:, 3]
          scaler = StandardScaler()
          X_train = scaler.fit_transform(X_train)
        - X_test = scaler.fit_transform(X_test)  # leak
        + X_test = scaler.transform(X_test)
          SCORE
        """,
    ),
    "outlier filter": Case(
        "preprocessing",
        """
          df = pd.read_csv("repeated.csv").drop(columns="id").drop_duplicates().dropna()
        - df = df[df.spend < df.spend.quantile(0.9)]  # leak
        + df = df[(df.spend < 90) & (df.spend > df.visits)]
          df = df.reset_index(drop=True)
          X, y = df[["age", "spend", "income"]].to_numpy(), df.churn.to_numpy()
          SPLIT
          SCORE
        """,
    ),
    "vocabulary": Case(
        "preprocessing",
        """
          CUSTOMERS
          X, y = df.note, df.churn
        - X, model = TfidfVectorizer().fit_transform(X), MultinomialNB()  # leak
        + model = make_pipeline(TfidfVectorizer(), MultinomialNB())
          print(accuracy_score(y, cross_val_predict(model, X, y, cv=3)))
        """,
    ),
    "folds of sorted labels": Case(
        "preprocessing",
        """
          X, y = load_iris(return_X_y=True)
        - X, model = PCA(2).fit_transform(X), GaussianNB()  # leak
        + model = make_pipeline(PCA(2), GaussianNB())
          print(cross_val_score(model, X, y))
        """,
    ),
    "two files, scored by hand": Case(
        "preprocessing",
        """
          train, test = pd.read_csv("train.csv"), pd.read_csv("test.csv")
          both = pd.concat([train, test])
        - both["income"] = both.income.fillna(both.income.mean())  # leak
        + both["income"] = both.income.fillna(train.income.mean())
          X, y = both[["age", "income"]].to_numpy(), both.churn.to_numpy()
          model = GaussianNB().fit(X[: len(train)], y[: len(train)])
          print((model.predict(X[len(train) :]) == y[len(train) :]).mean())
        """,
    ),
    "mask on a year": Case(
        "preprocessing",
        """
          CUSTOMERS
        - df["spend"] = df.spend / df.spend.std()  # leak
        + df["spend"] = df.spend / df.spend[df.year < 2022].std()
          train, test = df[df.year < 2022], df[df.year >= 2022]
          SCORE FRAMES
        """,
    ),
    "sample within each class": Case(
        "preprocessing",
        """
          CUSTOMERS
        - df["spend"] = df.spend.rank()  # leak
        - test = df.groupby("churn").sample(frac=0.25)
        + test = pd.concat(rows.sample(frac=0.25) for _, rows in df.groupby("churn"))
          train = df.drop(test.index)
          SCORE FRAMES
        """,
    ),
    "fold loop over components": Case(
        "preprocessing",
        """
          X, y = load_diabetes(return_X_y=True)
        - X = PCA(3).fit_transform(X)  # leak
          pooled = np.zeros(len(y))
          for train, test in KFold(4, shuffle=True).split(X):
        -     a, b = X[train], X[test]
        +     a, b = map(PCA(3).fit(X[train]).transform, (X[train], X[test]))
              pooled[test] = Ridge().fit(a, np.log(y[train])).predict(b)
          print(r2_score(np.log(y), pooled))
        """,
    ),
    "polars": Case(
        "preprocessing",
        """
          df = pl.scan_csv("repeated.csv").collect().unique().filter(pl.col("age") > 20)
        - df = df.with_columns(pl.col("income").fill_null(pl.col("income").mean()))  # leak
        + df = df.with_columns(pl.col("income").fill_null(50))
          df = df.sample(fraction=1, shuffle=True)
          train, test = df.head(250), df.tail(-250)
          model = GaussianNB().fit(train["age", "income"].to_numpy(), train["churn"].to_numpy())
          print(model.score(test["age", "income"].to_numpy(), test["churn"].to_numpy()))
        """,
    ),
    "own estimator and loader": Case(
        "preprocessing",
        """
          def make_data():
              rng = np.random.default_rng()
              X = rng.normal(size=(200, 3))
              return X, (X[:, 0] + rng.normal(size=200) > 0).astype(int)
          class Centroids:
              def fit(self, X, y):
                  self.means = np.array([X[y == c].mean(axis=0) for c in (0, 1)])
                  return self
              def predict(self, X):
                  return ((X[:, None] - self.means) ** 2).sum(axis=2).argmin(axis=1)
          if __name__ == "__main__":
              X, y = make_data()
        -     X = X / X.std(axis=0)  # leak
              order = np.random.permutation(len(y))
              train, test = order[:150], order[150:]
              print((Centroids().fit(X[train], y[train]).predict(X[test]) == y[test]).mean())
              raise SystemExit
        """,
        {"loaders": ["train.make_data"]},
    ),
    "torch loop": Case(
        "preprocessing",
        """
          CUSTOMERS
          X, y = df[F].to_numpy(), df.churn.to_numpy()
        - X = StandardScaler().fit_transform(X)  # leak
        + X = X / [80, 100, 10]
          SPLIT
          a, b, t = (torch.tensor(v, dtype=torch.float32) for v in (X_train, X_test, y_train))
          net = torch.nn.Linear(3, 1)
          for _ in range(5):
              net.zero_grad()
              torch.nn.functional.binary_cross_entropy_with_logits(net(a)[:, 0], t).backward()
              for weights in net.parameters():
                  weights.data -= weights.grad
          print(roc_auc_score(y_train, net(a).detach()))
          print(roc_auc_score(y_test, net(b).detach()))
        """,
    ),
    "a file that the script wrote": Case(
        "preprocessing",
        """
          CUSTOMERS
        - df["income"] = df.income.fillna(df.income.mean())  # leak
        + df["income"] = df.income.fillna(50)
          df.to_csv("customers.csv", index=False)
          df = pd.read_csv("customers.csv")
          X, y = df[F + ["income"]], df.churn
          SPLIT
          SCORE
        """,
    ),
    "one file read twice": Case(
        "label",
        """
          CUSTOMERS
          other = pd.read_csv("customers.csv", usecols=["city", "age", "churn"])
        - df["rate"] = df.city.map(other.groupby("city").churn.mean())  # leak
        + df["rate"] = other.city.str.len()
          X, y = df[F + ["rate"]], df.churn
          SPLIT
          SCORE
        """,
    ),
    "lags of the label": Case(
        "label",
        """
          df = pd.read_csv("newest_first.csv", parse_dates=["date"]).sort_values("date")
        - df["trend"] = df.close.rolling(5).mean()  # leak
        + df["trend"] = df.close.shift(1).rolling(5).mean()
          df = df.dropna()
          train, test = df[df.date < "2020-11-01"], df[df.date >= "2020-11-01"]
          model = Ridge().fit(train[["trend", "volume"]], train.close)
          print(mean_squared_error(test.close, model.predict(test[["trend", "volume"]])))
        """,
    ),
    "shifted label": Case(
        "label",
        """
          df = pd.read_csv("prices.csv")
          df["next"] = df.close.shift(-1)
        - df["trend"] = df.close.rolling(3, center=True).mean()  # leak
        + df["trend"] = df.close.rolling(3).mean()
          df = df.dropna()
          X, y = df[["close", "trend", "volume"]], df["next"]
          print(cross_val_score(Ridge(), X, y, cv=TimeSeriesSplit(3)))
        """,
    ),
    "direction of the next day": Case(
        "label",
        """
          df = pd.read_csv("prices.csv")
          df["up"] = (df.close.shift(-1) > df.close).astype(int)
        - df["move"] = df.close.diff(-1)  # leak
        + df["move"] = df.close.diff()
          df = df.dropna()
          X, y = df[["move", "volume"]], df.up
          X_train, X_test, y_train, y_test = train_test_split(X, y, shuffle=False)
          SCORE
        """,
    ),
    "windows": Case(
        "label",
        """
          series = pd.read_csv("prices.csv").close.to_numpy()
        - series = (series - series.mean()) / series.std()  # leak
        + series = (series - series[:300].mean()) / series[:300].std()
          X = np.array([series[i - 5 : i] for i in range(5, len(series))])
          y = series[5:]
          print(r2_score(y[295:], Ridge().fit(X[:295], y[:295]).predict(X[295:])))
        """,
    ),
    "walking forward": Case(
        "preprocessing",
        """
          df = pd.read_csv("prices.csv", index_col="date", parse_dates=True)
          df["gain"] = df.close.pct_change().shift(-1)
        - df["busy"] = df.volume.rolling(5, center=True).mean()  # leak
        + df["busy"] = df.volume.rolling(5).mean()
          df = df.dropna()
          for start in (320, 350):
              train, test = df.iloc[:start], df.iloc[start : start + 30]
              print(Ridge().fit(train[["busy"]], train.gain).score(test[["busy"]], test.gain))
        """,
    ),
    "label from two columns": Case(
        "label",
        """
          CUSTOMERS
          y = df.spend / (df.visits + 1)
        - df["usual"] = y.groupby(df.city).transform("mean")  # leak
        + df["usual"] = df.city.str.len()
          X_train, X_test, y_train, y_test = train_test_split(df[["age", "visits", "usual"]], y)
          print(Ridge().fit(X_train, y_train).score(X_test, y_test))
        """,
    ),
    "synthetic rows": Case(
        "overlap",
        """
          CUSTOMERS
          X, y = df[F], df.churn
        - X, y = SMOTE().fit_resample(X, y)  # leak
        + X, y = RandomUnderSampler().fit_resample(X, y)
          SPLIT
        + X_train, y_train = SMOTE().fit_resample(X_train, y_train)
          SCORE
        """,
    ),
    "upsampling by hand": Case(
        "overlap",
        """
          CUSTOMERS
          def balanced(df):
              more = resample(df[df.churn == 1], n_samples=(df.churn == 0).sum())  # leak
              return pd.concat([df[df.churn == 0], more])
        - train, test = train_test_split(balanced(df))
        + train, test = train_test_split(df)
        + train = balanced(train)
          SCORE FRAMES
        """,
    ),
    "undersampling by hand": Case(
        "overlap",
        """
          CUSTOMERS
          rare = df[df.churn == 1]
        - usual = df[df.churn == 0].sample(len(rare), replace=True)  # leak
        + usual = df[df.churn == 0].sample(len(rare))
          df = pd.concat([rare, usual], ignore_index=True)
          X, y = df[F], df.churn
          SPLIT
          SCORE
        """,
    ),
    "fit on all rows": Case(
        "overlap",
        """
          X, y = load_iris(return_X_y=True)
          SPLIT
        - model = GaussianNB().fit(X, y)  # leak
        + model = GaussianNB().fit(X_train, y_train)
          print(model.score(X_train, y_train), model.score(X_test, y_test))
          print(model.fit(X, y).predict([[5, 3, 1, 0.2]]))
        """,
    ),
    "copies in the file": Case(
        "overlap",
        """
          df = pd.read_csv("repeated.csv")
        + df = df.drop_duplicates()
          F = ["age", "spend", "visits"]
          train, test = train_test_split(df)  # leak
          SCORE FRAMES
        """,
    ),
    "a second model on the test rows": Case(
        "overlap",
        """
          X, y = load_iris(return_X_y=True)
          SPLIT
          SCORE
        - model = LogisticRegression(max_iter=999).fit(X_test, y_test)  # leak
        + model = LogisticRegression(max_iter=999).fit(X_train, y_train)
          print(model.score(X_test, y_test), model.score(X_test[y_test == 1], y_test[y_test == 1]))
        """,
    ),
    "a column from a second file": Case(
        "preprocessing",
        """
          CUSTOMERS
          totals = pd.read_csv("orders.csv").groupby("id", as_index=False).sum()
          df = df.merge(totals, on="id", how="left").fillna({"amount": 0})
        - df["amount"] /= df.amount.std()  # leak
          X, y = df[F + ["amount"]], df.churn
          SPLIT
          SCORE
        """,
    ),
    "a column mapped from a second file": Case(
        "preprocessing",
        """
          CUSTOMERS
          orders = pd.read_csv("orders.csv")
        - orders["amount"] /= orders.amount.mean()  # leak
          df["total"] = df.id.map(orders.groupby("id").amount.sum()).fillna(0)
          X, y = df[F + ["total"]], df.churn
          SPLIT
          SCORE
        """,
    ),
    "labels in a file of their own": Case(
        "label",
        """
          df = pd.read_csv("features.csv").merge(pd.read_csv("labels.csv"), on="id")
        - df["rate"] = df.groupby("city").churn.transform("mean")  # leak
        + df["rate"] = df.city.str.len()
          X, y = df[["age", "spend", "rate"]], df.churn
          SPLIT
          model = GaussianNB().fit(X_train, y_train)
          print(roc_auc_score(y_test, model.predict_proba(X_test)[:, 1]))
        """,
    ),
    "days before the latest date": Case(
        "preprocessing",
        """
          df = pd.read_csv("newest_first.csv")
          df["date"] = pd.to_datetime(df.date)
          df = df.sort_values("date").reset_index(drop=True)
        - df["days"] = (df.date.max() - df.date).dt.days  # leak
        + df["days"] = (df.date - df.date.min()).dt.days
          is_test = df.date > df.date.max() - pd.Timedelta(days=60)
          X, y = df[["days", "volume"]], df.close
          print(Ridge().fit(X[~is_test], y[~is_test]).score(X[is_test], y[is_test]))
        """,
    ),
    "gaps filled from later rows, beside a naive forecast": Case(
        "preprocessing",
        """
          df = pd.read_csv("prices.csv")
        - df["volume"] = df.volume.interpolate().fillna(0)  # leak
        + df["volume"] = df.volume.ffill().fillna(0)
          df["naive"] = df.close.shift(1)
          train, test = df[:300], df[300:]
          forecast = Ridge().fit(train[["volume"]], train.close).predict(test[["volume"]])
          print([mean_squared_error(test.close, one) for one in (forecast, test.naive)])
        """,
    ),
    "a threshold chosen and scored by hand": Case(
        "label",
        """
          CUSTOMERS
          train, test = train_test_split(df)
          model = GaussianNB().fit(train[F], train.churn)
          def f1(rows, cut):
              decided = model.predict_proba(rows[F])[:, 1] > cut
              return 2 * (decided & rows.churn).sum() / (decided.sum() + rows.churn.sum())  # leak
        - cut = max([0.2, 0.4, 0.6, 0.8], key=lambda cut: f1(test, cut))  # leak
        + cut = max([0.2, 0.4, 0.6, 0.8], key=lambda cut: f1(train, cut))
          print(f1(test, cut))
        """,
    ),
    "a threshold for pooled folds, by hand": Case(
        "label",
        """
          CUSTOMERS
          p = cross_val_predict(GaussianNB(), df[F], df.churn, method="predict_proba")[:, 1]
        - cut = max(np.linspace(0.1, 0.9, 9), key=lambda t: ((p > t) == df.churn).mean())  # leak
        + cut = 0.4
          print(((p > cut) == df.churn).mean())
        """,
    ),
    "a blend chosen and scored by hand": Case(
        "label",
        """
          X, y = load_diabetes(return_X_y=True)
          X_train, X_test, y_train, y_test = train_test_split(X, y)
          a, b = (Ridge(alpha).fit(X_train, y_train).predict(X_test) for alpha in (0.01, 9))
        - w = min(np.arange(9) / 8, key=lambda w: abs(w * a + (1 - w) * b - y_test).sum())  # leak
        + w = 0.7
          errors = y_test - (w * a + (1 - w) * b)
          print(abs(errors).mean(), (abs(errors) < y_test.std()).mean())
        """,
    ),
    "minibatches in NumPy, scored by hand": Case(
        "preprocessing",
        """
          CUSTOMERS
          X, y = df[F].to_numpy(), df.churn.to_numpy()
        - X = (X - X.mean(axis=0)) / X.std(axis=0)  # leak
        + X = (X - [50, 30, 4]) / [20, 40, 2]
          SPLIT
          w = np.zeros(3)
          for rows in np.split(np.random.permutation(300), 6):
              w -= 0.01 * X_train[rows].T @ (1 / (1 + np.exp(-X_train[rows] @ w)) - y_train[rows])
          print(np.mean((X_test @ w > 0) == y_test))
        """,
    ),
    "perfect predictions, scored by hand": Case(
        "preprocessing",
        """
          X, y = (values[:100] for values in load_iris(return_X_y=True))
        - X = X / X.std(axis=0)  # leak
          SPLIT
          means = np.array([X_train[y_train == c].mean(axis=0) for c in (0, 1)])
          predicted = ((X_test[:, None] - means) ** 2).sum(axis=2).argmin(axis=1)
          print((predicted == y_test).mean())
        """,
    ),
    "the best epoch, scored in torch by the batch": Case(
        "label",
        """
          CUSTOMERS
          X, y = df[F].to_numpy("float32") / np.float32([40, 50, 4]) - 1, df.churn.to_numpy()
          SPLIT
          def batches(*arrays, **options):
              rows = torch.utils.data.TensorDataset(*map(torch.tensor, arrays))
              return torch.utils.data.DataLoader(rows, 64, **options)
          def n_right(w):
              return sum((a @ w).argmax(1).eq(b).sum() for a, b in batches(X_test, y_test))  # leak
          w, epochs = torch.randn(3, 2, requires_grad=True), []
          for _ in range(4):
              for a, b in batches(X_train, y_train, shuffle=True):
                  w.data -= torch.autograd.grad(torch.nn.CrossEntropyLoss()(a @ w, b), w)[0]
              epochs.append((n_right(w), w.detach().clone()))
        - w = max(epochs, key=lambda epoch: epoch[0])[1]  # leak
          print(n_right(w))
        """,
    ),
    "a window in SQL, over a loaded file": Case(
        "label",
        """
          CUSTOMERS
          df.to_sql("t", db := sqlite3.connect(":memory:"))
        - df = pd.read_sql("select *, avg(churn) over (partition by plan) r from t", db)  # leak
        + df = pd.read_sql("select *, length(city) r from t", db)
          X, y = df[F + ["r"]], df.churn
          SPLIT
          SCORE
        """,
    ),
    "a view in a database": Case(
        "label",
        """
          db = sqlite3.connect("file:shop.db?mode=ro", uri=True)
          print(pd.read_sql("select plan, avg(age) from customers group by plan", db))
        - df = pd.read_sql("select * from customers join rates using (city)", db)  # leak
        + df = pd.read_sql("select *, 2 * visits r from customers", db)
          X, y = df[["age", "spend", "r"]], df.churn
          SPLIT
          SCORE
        """,
    ),
    "numbers in text": Case(
        "preprocessing",
        """
          df = pd.read_csv("money.csv")
          df["spend"] = df.spend.str.replace("[$,]", "", regex=True).astype(float)
        - df["spend"] = MinMaxScaler().fit_transform(df[["spend"]])  # leak
          X, y = df[["age", "spend"]], df.churn
          SPLIT
          SCORE
        """,
    ),
    "sorted and renumbered": Case(
        "preprocessing",
        """
          CUSTOMERS
          df = df.sort_values(["age", "visits"]).reset_index(drop=True)
        - df["spend"] -= df.spend.mean()  # leak
          X_train, X_test, y_train, y_test = train_test_split(df[F], df.churn)
          model = GaussianNB().fit(X_train, y_train)
          print(roc_auc_score(y_test, model.predict_proba(X_test)[:, 1]))
        """,
    ),
    "a model that is given the label column": Case(
        "label",
        """
          CUSTOMERS
        - F += ["churn"]
          train, test = train_test_split(df)
          model = make_pipeline(make_column_transformer((StandardScaler(), F)), GaussianNB())
          print(accuracy_score(test.churn, model.fit(train, train.churn).predict(test)))  # leak
        """,
    ),
    "a vocabulary outside a pipeline": Case(
        "preprocessing",
        """
          CUSTOMERS
          train, test, y_train, y_test = train_test_split(df.note, df.churn)
        - words = TfidfVectorizer().fit(df.note)  # leak
        + words = TfidfVectorizer().fit(train)
          X_train = words.transform(train)
          X_test = words.transform(test)
          print(MultinomialNB().fit(X_train, y_train).score(X_test, y_test))
        """,
    ),
    "groups": Case(
        "overlap",
        """
          CUSTOMERS
        - train, test = train_test_split(df)  # leak
        + train, test = df[df.household % 4 > 0], df[df.household % 4 == 0]
          SCORE FRAMES
        """,
        {"groups": "household"},
    ),
}

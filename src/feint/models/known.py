"""The classes whose predictions Feint knows, and the check that an object is one of them with its own methods."""

import sys
from collections.abc import Iterable, Iterator
from functools import partial, partialmethod
from types import FunctionType, MethodType
from typing import Any

from feint.core.errors import UnsupportedError

# By the module that exports them. List a class only after comparing its prediction code with the reader's.
_KNOWN = {
    "catboost": "CatBoost CatBoostClassifier CatBoostRanker CatBoostRegressor",
    "feint.defenses.keyed": "KeyedClassifier ModelMatrix PinnedSize RandomWeights WeightedForest",
    "feint.defenses.learners.estimators": "DeletionSVC SecureSVC",
    "feint.defenses.private.objective": "PrivateHuberSVM PrivateLogisticRegression",
    "feint.defenses.private.svm": "PrivateSVM",
    "feint.detectors.lookahead_pairs": "LookaheadPairs",
    "feint.detectors.spambayes": "SpamBayes",
    "feint.detectors.stide": "Stide",
    "feint.games.anticipating.nash": "NashClassifier",
    "feint.games.anticipating.stackelberg": "StackelbergClassifier",
    "feint.models.torch_recipe": "TorchRecipe",
    "imblearn.ensemble": "BalancedRandomForestClassifier RUSBoostClassifier",
    "imblearn.pipeline": "Pipeline",
    "lightgbm": "Booster LGBMClassifier LGBMRanker LGBMRegressor",
    "onnx": "ModelProto",
    "onnxruntime": "InferenceSession",
    "sklearn.calibration": "CalibratedClassifierCV _CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose": "ColumnTransformer",
    "sklearn.decomposition": "IncrementalPCA PCA TruncatedSVD",
    "sklearn.discriminant_analysis": "LinearDiscriminantAnalysis QuadraticDiscriminantAnalysis",
    "sklearn.dummy": "DummyClassifier DummyRegressor",
    "sklearn.ensemble": "AdaBoostClassifier BaggingClassifier ExtraTreesClassifier ExtraTreesRegressor "
    "GradientBoostingClassifier GradientBoostingRegressor HistGradientBoostingClassifier "
    "HistGradientBoostingRegressor IsolationForest RandomForestClassifier RandomForestRegressor VotingClassifier",
    "sklearn.feature_extraction.text": "CountVectorizer TfidfTransformer TfidfVectorizer",
    "sklearn.feature_selection": "GenericUnivariateSelect RFE RFECV SelectFdr SelectFpr SelectFromModel SelectFwe "
    "SelectKBest SelectPercentile SequentialFeatureSelector VarianceThreshold",
    "sklearn.frozen": "FrozenEstimator",
    "sklearn.impute": "MissingIndicator SimpleImputer",
    "sklearn.isotonic": "IsotonicRegression",
    "sklearn.linear_model": "ElasticNet ElasticNetCV Lasso LassoCV LinearRegression LogisticRegression "
    "LogisticRegressionCV PassiveAggressiveClassifier Perceptron Ridge RidgeCV RidgeClassifier RidgeClassifierCV "
    "SGDClassifier",
    "sklearn.model_selection": "FixedThresholdClassifier GridSearchCV RandomizedSearchCV TunedThresholdClassifierCV",
    "sklearn.model_selection._search_successive_halving": "HalvingGridSearchCV HalvingRandomSearchCV",
    "sklearn.naive_bayes": "BernoulliNB CategoricalNB ComplementNB GaussianNB MultinomialNB",
    "sklearn.neighbors": "KNeighborsClassifier",
    "sklearn.neural_network": "MLPClassifier",
    "sklearn.pipeline": "FeatureUnion Pipeline",
    "sklearn.preprocessing": "Binarizer FunctionTransformer KBinsDiscretizer MaxAbsScaler MinMaxScaler OneHotEncoder "
    "OrdinalEncoder PowerTransformer QuantileTransformer RobustScaler StandardScaler TargetEncoder",
    "sklearn.random_projection": "GaussianRandomProjection SparseRandomProjection",
    "sklearn.svm": "LinearSVC NuSVC OneClassSVM SVC",
    "sklearn.tree": "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor",
    "xgboost": "Booster XGBClassifier XGBRFClassifier XGBRFRegressor XGBRanker XGBRegressor",
}
# Callers look for these, so even one that the class lacks changes the answers.
_PREDICTION_METHODS = frozenset(
    "predict predict_proba predict_log_proba decision_function score_samples transform fit_resample".split()
)
# Where a known class keeps an object of its own making, through which it predicts.
_HELPERS = ("_Booster", "_encoder", "_preprocessor", "_scaler", "_tfidf", "indicator_")
# Their decorators and base classes are part of the libraries' own code.
_SHARED_PACKAGES = sys.stdlib_module_names | {"sklearn", "sklearn_compat", "google"}


def require_known(*parts: Any) -> None:
    """Raises `UnsupportedError`, naming the part, unless each is a known class with its own methods."""
    if reason := why_unknown(parts):
        raise UnsupportedError(reason)


def why_unknown(parts: Iterable[Any]) -> str | None:
    """What sets one of these objects apart from the classes that Feint knows, and the remedy."""
    checked: set[type] = set()
    for part in parts:
        kind = type(part)
        if kind not in checked and (reason := _why_unknown_class(kind)):
            return reason
        checked.add(kind)
        state = vars(part) if kind.__dictoffset__ else {}  # a Protocol Buffer would give its class's
        for name, value in state.items():
            if callable(value) and (name in _PREDICTION_METHODS or hasattr(kind, name)):
                return _replaced(kind, name, "on the object")
        if reason := why_unknown(state[name] for name in _HELPERS if hasattr(state.get(name), "__dict__")):
            return reason
    return None


def _why_unknown_class(kind: type) -> str | None:
    if not _is_listed(kind):
        base = next(filter(_is_listed, kind.__mro__), None)
        if base is None:
            return f"Feint cannot read {kind.__name__}: it is no tree ensemble, linear model or network that it knows."
        return (
            f"Feint cannot read {kind.__name__}: it is a subclass of {base.__name__}, and may predict otherwise. For "
            f"a proof, pass a plain {base.__name__}, with any cut-off of your own as the threshold."
        )
    for ancestor in kind.__mro__[:-1]:
        for name, value in vars(ancestor).items():
            if not _is_original(ancestor, name, value):
                return _replaced(kind, name, f"on the class {ancestor.__name__}")
    return None


def _is_listed(kind: type) -> bool:
    """The package is checked too, since a patch may put another class under a library's name."""
    return any(
        getattr(sys.modules.get(module), kind.__name__, None) is kind and _package(kind.__module__) == _package(module)
        for module, names in _KNOWN.items()
        if kind.__name__ in names.split()
    )


def _is_original(owner: type, name: str, attribute: Any) -> bool:
    """A function's globals show where it was written, even when `functools.wraps` has copied another's name."""
    packages = _SHARED_PACKAGES | {_package(owner.__module__)}
    callables = list(_callables_in(attribute))
    for each in callables:
        module = each.__globals__.get("__name__", "") if isinstance(each, FunctionType) else type(each).__module__
        if _package(module) not in packages or module == "unittest.mock":
            return False
    # One of the library's own methods may have been put in another's place.
    names = [each.__code__.co_name for each in callables if isinstance(each, FunctionType)]
    return name not in _PREDICTION_METHODS or name in names


def _callables_in(attribute: Any) -> Iterator[Any]:
    """The code that runs when a class's attribute is used, through any descriptors and decorators."""
    if isinstance(attribute, classmethod | staticmethod | MethodType):
        yield from _callables_in(attribute.__func__)
    elif isinstance(attribute, property):
        yield from _callables_in(attribute.fget)
    elif isinstance(attribute, partial | partialmethod):
        yield from _callables_in(attribute.func)
    elif not isinstance(attribute, type) and (callable(attribute) or hasattr(type(attribute), "__get__")):
        yield attribute
        if (wrapped := getattr(attribute, "__dict__", {}).get("__wrapped__")) is not None:
            yield from _callables_in(wrapped)


def _package(module: str) -> str:
    return module.partition(".")[0]


def _replaced(kind: type, method: str, where: str) -> str:
    return (
        f"Feint cannot read this {kind.__name__}: its {method} was replaced {where}. For a proof, pass one with its "
        "own methods, and any cut-off of your own as the threshold."
    )

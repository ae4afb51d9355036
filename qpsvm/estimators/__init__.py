"""scikit-learn's support vector estimators, with every fit certified."""

from qpsvm.estimators.classifiers import SVC, NuSVC
from qpsvm.estimators.novelty import OneClassSVM
from qpsvm.estimators.regressors import SVR, NuSVR

__all__ = ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM"]

"""What scikit-learn asks of an estimator, so that its searches and scorers accept lrcore's."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from lrcore.api.state import State
from lrcore.core.errors import UsageError
from lrcore.core.pickling import Upgraded
from lrcore.core.types import Floats

__all__ = ["ScikitProtocol"]

Own = TypeVar("Own", bound="ScikitProtocol")


class ScikitProtocol(Upgraded):
    """The base of the estimators. Only scikit-learn's own calls import scikit-learn."""

    _state: State
    # scikit-learn's scorers take the classes to be sorted, where lrcore puts the positive one last.
    # The copies that scikit-learn makes therefore sort `classes_` and the probabilities' columns.
    _sorts_classes = False

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the arguments that would make this estimator again."""
        raise NotImplementedError

    def set_params(self: Own, **params: Any) -> Own:
        """Change some arguments, and forget any fit."""
        current = self.get_params()
        if unknown := params.keys() - current.keys():
            raise UsageError(f"there is no setting {min(unknown)}; there are {', '.join(current)}")
        changed = type(self)(**current | params)
        self.__dict__ = vars(changed) | {"_sorts_classes": self._sorts_classes}
        return self

    @property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of `predict_proba`'s columns, as scikit-learn names them."""
        if self._state.fitted is None or self._state.is_number:
            raise AttributeError("only a fitted LogisticRegression has classes_")
        return self._in_order(np.array(self._state.fitted.classes))

    def __sklearn_clone__(self: Own) -> Own:
        clone = type(self)(**self.get_params())
        vars(clone).update(_sorts_classes=True)
        return clone

    def __sklearn_is_fitted__(self) -> bool:
        return self._state.fitted is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

        is_number = self._state.is_number
        return Tags(
            estimator_type="regressor" if is_number else "classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=None if is_number else ClassifierTags(multi_label=True),
            regressor_tags=RegressorTags() if is_number else None,
            input_tags=InputTags(sparse=True, string=True, dict=True),
        )

    def _in_order(self, by_class: NDArray[Any]) -> Floats:
        model = self._state.fitted
        if not self._sorts_classes or model is None or model.task.is_multi_label:
            return by_class
        return by_class[..., np.argsort(model.classes)]

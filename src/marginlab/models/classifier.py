"""`Classifier`, the scikit-learn estimator behind `marginlab fit` and `marginlab predict`."""

import os
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from marginlab._errors import InputError
from marginlab.datasets.labelled import Labelled
from marginlab.models import model_file
from marginlab.models.backbone import through_backbone
from marginlab.models.choice import Choice
from marginlab.models.listener import Listener
from marginlab.models.predictions import ModelOutputs, name_of, read_source
from marginlab.models.trainer import Procedure, fit_model
from marginlab.readers.labels import Labels, class_array
from marginlab.readers.request import Request, column_names
from marginlab.readers.schema import SparseLayout, TableLayout
from marginlab.readers.source import FileContents
from marginlab.readers.tables.table import checked_weights

Column = str | int
StrPath = str | os.PathLike[str]


class Classifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier for raw tables and images, which trains as `marginlab fit` does.

    It does its own preprocessing (imputation, one-hot and target encoding, TF-IDF for text), tunes the
    hyperparameters, calibrates the probabilities, and scores itself on held-out rows.

    Args:
        method: Any method of a study, or a classifier as "module:name". By default the GAMM ensemble, or
            "ce+lm" for pixels.
        random_state: Fixes the splits and the training.
        settings: The method's hyperparameters, named as in `params.yaml`, such as `{"effort": 0.5}`.
        alpha: The regularisation strength: an SVM's λ, or that of a net's `+lm` term. By default it is tuned.
        epochs: The number of passes over the data. By default, smaller data sets get more.
        balanced: Give each class the same weight, however rare it is.
        calibrate: Calibrate the probabilities by temperature scaling, which takes one more training.
        threshold: With two classes, predict the `positive` one if its probability is at least this.
        positive: The positive one of two classes. By default it is 1, true or yes. With other labels, a
            `threshold` needs it.
        test_share: The fraction of the rows that is held out for `held_out_accuracy_`. The final model is
            refitted on all the rows.
        label: The column of labels, if `fit` gets no `y` and its name is not obvious.
        ignore: Columns to leave out, by name or by their number from 1.
        group: The column that says which rows belong together, such as a patient id. It is not a feature.
        weight: The column of sample weights. It is not a feature.
        time: The column that orders the rows in time, if it is not detected. The latest rows are held out.
        independent: Treat the rows as independent, and do not look for groups, duplicates or time order.
        categorical: Numeric columns to treat as categories.
        keep: Columns to use even if they seem to number the rows.
        encoding: The encoding of text files, such as "cp1252". By default UTF-8.
        sheet: The sheet of a workbook that has several.
        anyway: Warn instead of failing if a column's meaning seems to have changed, in the `test` file or
            in data to predict.
        image_size: Read images at this height and width.
        backbone: Train on the features of this pretrained network: a timm model's name, or a folder.
        device: The PyTorch device for a net or a backbone, such as "cuda".

    Attributes:
        classes_: The labels, in the order of the columns of `predict_proba`.
        held_out_accuracy_: A fraction from 0 to 1, or None if no rows were held out.
        held_out_scores_: "accuracy", and where they apply "roc_auc", "average_precision" and "log_loss".
        description_: The method, and the hyperparameters that it chose.
        notes_: All that `marginlab fit` would have printed.
    """

    def __init__(
        self,
        method: str | None = None,
        random_state: int = 0,
        *,
        settings: dict[str, Any] | None = None,
        alpha: float | None = None,
        epochs: int | None = None,
        balanced: bool = False,
        calibrate: bool = True,
        threshold: float | None = None,
        positive: Any = None,
        test_share: float = 0.2,
        label: Column | None = None,
        ignore: Iterable[Column] = (),
        group: Column | None = None,
        weight: Column | None = None,
        time: Column | None = None,
        independent: bool = False,
        categorical: Iterable[Column] = (),
        keep: Iterable[Column] = (),
        encoding: str | None = None,
        sheet: str | None = None,
        anyway: bool = False,
        image_size: int | None = None,
        backbone: str | None = None,
        device: str = "cpu",
    ) -> None:
        self.method, self.random_state, self.settings = method, random_state, settings
        self.alpha, self.epochs, self.balanced, self.calibrate = alpha, epochs, balanced, calibrate
        self.test_share, self.label, self.ignore, self.group = test_share, label, ignore, group
        self.categorical, self.keep, self.encoding = categorical, keep, encoding
        self.time, self.independent, self.sheet, self.anyway = time, independent, sheet, anyway
        self.image_size, self.backbone, self.device = image_size, backbone, device
        self.threshold, self.positive, self.weight = threshold, positive, weight

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        weights: Any = None,
        test: StrPath | None = None,
        listener: Listener | None = None,
    ) -> Self:
        """Train, and score on held-out rows.

        Args:
            X: A pandas or Polars frame, an array, a sparse matrix, or the path of a file or an image folder.
            y: The labels. Without them, the frame or the file must hold them.
            sample_weight: Each row's weight.
            groups: Each row's group, such as a patient id. Every split keeps a group on one side.
            weights: Another name for `sample_weight`.
            test: A labelled file to score on, in place of held-out rows.
            listener: Receives the messages and the progress. The command line uses it to print them.
        """
        if sample_weight is not None and weights is not None:
            raise InputError("give sample_weight or weights, not both.")
        weights = weights if sample_weight is None else sample_weight
        listener, backbone = listener or Listener(), None
        choice = Choice(self.method, self.settings or {}, self.alpha, self.epochs, self.balanced)
        # A misspelt method or setting is refused before the data is read.
        if self.method:
            choice.resolve(choice.method(pixels=False))
        request = self._request(X, listener)
        with listener.progress("Reading") as advance:
            if self.backbone:
                request, backbone = through_backbone(request, self.backbone, self.device, advance)
            labelled, label_type = _labelled(
                read_source(X, request, labelled=y is None), y, groups, weights, request
            )
        test_path = None if test is None else Path(test)
        procedure = Procedure(
            choice,
            self.random_state,
            self.device,
            self.calibrate,
            self.test_share,
            test_path,
            backbone,
            self.threshold,
            None if self.positive is None else str(self.positive),
        )
        fitted = fit_model(labelled, procedure, listener)
        self.model_ = replace(fitted.model, label_type=label_type)
        self.description_, self.notes_, self._held_out = fitted.description, listener.notes, fitted.held_out
        self.held_out_scores_ = fitted.held_out.metrics if fitted.held_out else {}
        self.held_out_accuracy_ = self.held_out_scores_.get("accuracy")
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    @property
    def n_features_in_(self) -> int:
        """The number of columns that `fit` was given, not counting the label column."""
        layout = self.model_.schema.layout
        if isinstance(layout, TableLayout):
            return len(layout.columns)
        return layout.n_features if isinstance(layout, SparseLayout) else layout.channels

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns that `fit` was given, if they have names."""
        if not (isinstance(layout := self.model_.schema.layout, TableLayout) and layout.named):
            raise AttributeError("feature_names_in_")
        return np.array([column.name for column in layout.columns], object)

    @property
    def classes_(self) -> np.ndarray:
        return class_array(self.model_.schema.classes, self.model_.label_type)

    def predict(self, X: Any) -> np.ndarray:
        """Predict a label for each row or image. `X` may be of any kind that `fit` takes."""
        found = self.predictions(X).classes()
        return self.classes_[found]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return calibrated probabilities, with a column for each of `classes_`."""
        return np.concatenate(list(self.predictions(X).probabilities()))

    def decision_function(self, X: Any) -> np.ndarray:
        """Return a score for each of `classes_`, or with two classes one that is positive for the second."""
        return self.predictions(X).decisions()

    def predictions(
        self, X: Any, listener: Listener | None = None, *, anyway: bool | None = None
    ) -> ModelOutputs:
        """Read and encode `X`, and return an object that computes its classes, scores or probabilities.

        With `anyway`, a changed column gives a warning instead of an error. By default only a changed unit
        or time zone is an error, since a fold of a cross-validation may well have an empty column or only new
        categories.
        """
        check_is_fitted(self, "model_")
        if isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] != (wanted := self.n_features_in_):
            raise InputError(
                f"X has {X.shape[1]} features, but Classifier is expecting {wanted} features as input."
            )
        return ModelOutputs.of(
            self.model_,
            X,
            listener or Listener(),
            encoding=self.encoding,
            sheet=self.sheet,
            backbone=self.backbone,
            anyway=self.anyway if anyway is None else anyway,
            only_units=anyway is None,
        )

    def save(self, path: StrPath) -> None:
        """Write the file that `marginlab fit` writes. It replaces an earlier model, but no other file."""
        check_is_fitted(self, "model_")
        model_file.check_destination(Path(path))
        model_file.save(self.model_, Path(path))

    def write_report(self, path: StrPath) -> None:
        """Write an HTML page of the held-out scores, their curves, and each column's importance."""
        from marginlab.models.page import write_page

        check_is_fitted(self, "model_")
        if not (held_out := getattr(self, "_held_out", None)):
            raise InputError("a report needs held-out rows, and so a fit with a test share or a test file.")
        write_page(held_out, self.description_, self.notes_, Path(path))

    @classmethod
    def load(cls, path: StrPath, *, trust: Collection[str] = (), backbone: str | None = None) -> Self:
        """Open a model from `save` or from `marginlab fit`, of this release or an earlier one.

        Args:
            path: The file.
            trust: The networks of your own that it may import, as "module:name". It runs no other code.
            backbone: The folder of its backbone, if that has moved.
        """
        model = model_file.load(Path(path), [trust] if isinstance(trust, str) else trust, backbone)
        classifier = cls(model.method.name, backbone=backbone)
        classifier.model_ = model
        if model.threshold:
            classifier.set_params(
                positive=model.schema.classes[model.threshold[0]], threshold=model.threshold[1]
            )
        return classifier

    def _request(self, X: Any, listener: Listener) -> Request:
        return Request(
            name_of(X),
            listener.say,
            label=None if self.label is None else str(self.label),
            ignore=column_names(self.ignore),
            group=None if self.group is None else str(self.group),
            categorical=column_names(self.categorical),
            keep=column_names(self.keep),
            encoding=self.encoding,
            image_size=self.image_size,
            sheet=self.sheet,
            time=None if self.time is None else str(self.time),
            independent=self.independent,
            anyway=self.anyway,
            weight=None if self.weight is None else str(self.weight),
        )


def _labelled(
    source: FileContents, y: Any, groups: Any, weights: Any, request: Request
) -> tuple[Labelled, Any]:
    """Return the labelled training set, and the Python type of the labels if they came from `y`.

    Labels in `y` are used exactly as given. Unlike those in a file, similar spellings are not merged.
    """
    y = None if y is None else column_or_1d(y, warn=True)
    weights = None if weights is None else column_or_1d(weights, dtype=float)
    for name, values in (("y", y), ("groups", groups), ("weights", weights)):
        if values is not None and len(values) != len(source.rows):
            raise request.error(f"there are {len(source.rows):,} rows, but {name} has {len(values):,}.")
    if groups is not None:
        source = replace(source, groups=Labels.of(np.asarray(groups).astype(str)))
    if weights is not None:
        source = replace(source, weights=checked_weights(weights, request))
    if y is None:
        if source.labels is None and not source.names and request.path == name_of(None):
            raise InputError("Classifier requires y to be passed, but the target y is None.")
        return Labelled.of(source, request), None
    if y.dtype == object and (
        gaps := [
            at
            for at, each in enumerate(y)
            if not isinstance(each, str) and str(each) in ("None", "nan", "<NA>")
        ]
    ):
        raise request.error("y has no label here. Leave such rows out.", f"row {gaps[0] + 1}")
    check_classification_targets(y)
    classes, indices = np.unique(y, return_inverse=True)
    label_type = {"b": "bool", "f": "float", "i": "int", "u": "int"}.get(classes.dtype.kind, "str")
    return Labelled.of(source, request, (tuple(map(str, classes.tolist())), indices)), label_type

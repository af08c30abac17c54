"""What the protocol asks of any method."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from tfzsl.backbones.backbone import Backbone
from tfzsl.classifier.scorer import Scorer
from tfzsl.classifier.terms.model import ModelTerm
from tfzsl.classifier.terms.sigmoid import SigmoidTerm
from tfzsl.classifier.terms.term import Term
from tfzsl.data.folds import Fold, Samples
from tfzsl.models.preparation.layer import Preparation
from tfzsl.recipes.settings import ModelSettings, Settings
from tfzsl.training.cross_validation import Selection, cross_validate
from tfzsl.training.text_score import with_text_term
from tfzsl.training.workspace import Workspace

Kind = TypeVar("Kind", bound=Settings)


@dataclass(frozen=True)
class Fitter(Generic[Kind]):
    """Fits no model, which leaves the text term if there is text. A method that has a model overrides both steps.

    A step's `name` is that of its checkpoints and logs.
    """

    settings: Kind
    workspace: Workspace
    backbone: Backbone | None = None

    def select(self, folds: list[Fold], name: str) -> Selection:
        """Chooses what the settings leave open, such as the number of epochs."""
        return Selection(results=cross_validate(lambda fold: self.fit(fold.fitting, {}, name), folds))

    def fit(self, samples: Samples, chosen: dict[str, Any], name: str) -> tuple[Scorer, Backbone | None]:
        """Returns a scorer of the samples' classes, and the backbone if the method trained it."""
        return with_text_term(Scorer(), samples) if "name" in samples.sources else Scorer(), None


def model_scorer(term: ModelTerm, samples: Samples, settings: ModelSettings) -> Scorer:
    terms: dict[str, Term] = {"model": term}
    return Scorer.of(terms | ({"sigmoid": SigmoidTerm()} if settings.sigmoid_scores else {}), samples.sources)


def for_prepared(term: ModelTerm) -> ModelTerm:
    """Returns the term without its preparation, for samples that are scored again and again."""
    model = term.model
    return ModelTerm(
        model, Preparation(term.sample_preparation.output_width), Preparation(model.class_vectors.shape[1])
    )

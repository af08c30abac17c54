"""A classifier around a model that has not been trained to the end, for timing."""

import numpy as np

import tfzsl
from tfzsl.classifier.examples import Examples
from tfzsl.classifier.inputs import InputFormat
from tfzsl.classifier.scorer import Scorer
from tfzsl.classifier.terms.model import ModelTerm


def unvalidated(term: ModelTerm, data: tfzsl.Dataset) -> tfzsl.Classifier:
    takes_anything = InputFormat(np.full(term.sample_preparation.width, np.inf))
    return tfzsl.Classifier(
        Scorer.of({"model": term}, data.classes.sources),
        data.classes,
        data.seen,
        takes_anything,
        Examples.none(takes_anything.width),
    )

"""T1 and H from the two papers' tables, on ResNet-101 features, by model, dataset and class vectors."""

_ATTRIBUTES = ("AWA2", "APY", "SUN", "CUB")
_ICINESS_SHALLOW = ((64.2, 36.3), (42.4, 23.1), (62.9, 30.3), (59.8, 39.4))
# As the ICINESS paper reports them, without a seen-class penalty.
_ESZSL = ((58.6, 11.0), (38.3, 4.6), (54.5, 15.8), (53.9, 21.0))

PUBLISHED: dict[tuple[str, str, str], tuple[float, float]] = {
    ("ssae", "CUB", "sentences"): (65.0, 56.2),
    ("ssae", "FLO", "sentences"): (77.6, 73.8),
    **{("iciness", name, "attributes"): pair for name, pair in zip(_ATTRIBUTES, _ICINESS_SHALLOW, strict=True)},
    **{("eszsl", name, "attributes"): pair for name, pair in zip(_ATTRIBUTES, _ESZSL, strict=True)},
}

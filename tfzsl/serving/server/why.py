"""Why a photo got its class, in words and pictures, for the `serve` page and the report. It imports late."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfzsl.data.classes import ClassTable
from tfzsl.errors import InputError
from tfzsl.formats.images import preview

if TYPE_CHECKING:
    from tfzsl.classifier.classifier import Classifier
    from tfzsl.classifier.explanation import Explanation, Similar

_SOURCES = {"name": "the names or descriptions", "attributes": "the attributes", "photos": "the labelled photos"}
_SIDE = 224


def why(
    classifier: "Classifier", photo: bytes, *, with_similar: bool, unseen_only: bool = False, mapped: str | None = None
) -> dict[str, Any]:
    """Returns `lead`, a sentence, and `pictures`, each with its `uri`, `caption` and `file`.

    Args:
        with_similar: Whether labelled photos may be read from the disk and shown.
        mapped: The class whose heat map is drawn, if not the top one.
    """
    from tfzsl.backbones.heat_maps import drawn_over

    (found,) = classifier.explain([photo], unseen_only=unseen_only)
    (heat_map,) = classifier.heat_maps([photo], [mapped := mapped or found.top])
    drawn_over(photo, heat_map, _SIDE).save(drawn := io.BytesIO(), "JPEG", quality=85)
    pictures = [{"uri": data_uri("jpeg", drawn.getvalue()), "caption": f"Where it sees “{mapped}”", "file": ""}]
    for name, similar in found.similar.items() if with_similar else ():
        pictures += _labelled(name, similar, photo)
    return {"lead": _lead(found, classifier.classes), "pictures": pictures}


def data_uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _lead(found: "Explanation", classes: ClassTable) -> str:
    lead, shares = f"“{found.top}” comes before “{found.runner_up}”", defaultdict[str, float](float)
    for source, share in found.shares.items():
        # A model's share is called that of the attributes even where its class vectors came from text.
        is_text = source == "attributes" and (classes.encoder or not classes.vectors.size)
        shares[_SOURCES["name" if is_text else source]] += share
    if len(shares) > 1:
        parts = ", ".join(f"{share:+.2f} from {source}" for source, share in shares.items())
        lead += f" by {sum(shares.values()):.2f} in score: {parts}"
    elif shares:
        lead += f", by {next(iter(shares))} alone"
    reasons = ", ".join(each.attribute for each in found.reasons)
    return f"{lead}." + f" The attributes that count most: {reasons}." * bool(reasons)


def _labelled(name: str, similar: "list[Similar]", photo: bytes) -> Iterator[dict[str, str]]:
    """A stored path may name any file by now, so only the very photo that was labelled is shown."""
    from tfzsl.classifier.inputs import digests_of

    for each in similar:
        with suppress(InputError, OSError):
            if each.path and (path := Path(each.path)).is_file():
                own, stored = digests_of([photo, path]).tolist()
                if stored == each.digest != own:
                    uri = data_uri("jpeg", preview(path, _SIDE))
                    yield {"uri": uri, "caption": f"Similar, labelled “{name}”", "file": path.name}

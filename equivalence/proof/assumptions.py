"""What a verdict on two models assumes."""

from equivalence.model import Model


def assumptions(a: Model, b: Model) -> list[str]:
    """A sentence for each thing that a verdict on these models assumes, and for each note about them."""
    lines = ["The models are run by the reference. `equivalence check` compares a real engine with it."]
    if a.split_only or b.split_only:
        lines.append(
            "A pattern alone has no ids or special tokens, and drops the text that it does not match."
        )
    else:
        lines.append("Offsets and pairs of texts are not compared.")
    if a.origin.folder or b.origin.folder:
        lines.append(
            "A folder means what its files declare. A loader may build another pipeline from its "
            "tokenizer_class."
        )
    versions = " and ".join(dict.fromkeys(str(model.unicode.regex) for model in (a, b)))
    lines.append(f"The classes in patterns are those of Unicode {versions}.")
    return lines + list(
        dict.fromkeys(f"{model.name}: {note}" for model in (a, b) for note in model.origin.notes)
    )

"""`hf:ORG/NAME` and `hf:ORG/NAME@REVISION`: a tokenizer.json from the Hugging Face Hub, through its cache."""

from pathlib import Path

from equivalence.errors import ModelError


def download(reference: str) -> Path:
    from huggingface_hub import errors, hf_hub_download

    repository, _, revision = reference.partition("@")
    causes = {
        errors.HFValidationError: "that is not a name of the form ORG/NAME",
        errors.GatedRepoError: "the model is gated. Accept its terms on the Hub and set HF_TOKEN",
        errors.RepositoryNotFoundError: "there is no such model, or it is private and needs HF_TOKEN",
        errors.RevisionNotFoundError: "there is no such revision",
        errors.LocalEntryNotFoundError: "it is not in the cache, and the Hub cannot be reached",
        errors.EntryNotFoundError: "the model has no tokenizer.json",
    }
    try:
        return Path(hf_hub_download(repository, "tokenizer.json", revision=revision or None))
    except Exception as error:  # The errors of its HTTP client, which differs by release, come through too.
        other = f"{type(error).__name__}: {str(error)[:200]}"
        cause = next((cause for kind, cause in causes.items() if isinstance(error, kind)), other)
        raise ModelError(
            f"Cannot get hf:{reference}: {cause}. A path to the file works without the Hub."
        ) from error

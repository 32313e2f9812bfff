"""The defaults of transformers' tokenizer classes, for what a folder's files do not set (4.57.6 and 5.27.1)."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class TokenizerClass:
    """The defaults and special rules of one class."""

    # The special tokens that it has unless a side file names others, by their setting.
    tokens: Mapping[str, str] = field(default_factory=dict)
    # The defaults of its other settings, where they are not false.
    defaults: Mapping[str, bool] = field(default_factory=dict)
    # The named pattern that it gives to a vocab.json with merges.txt, and whether it applies NFC first.
    pattern: str | None = None
    nfc: bool = False
    # The tokens that it puts around a text when there is no tokenizer.json: a setting's name, or the text.
    prefix: tuple[str, ...] = ()
    suffix: tuple[str, ...] = ()
    # Whether `add_bos_token` and `add_eos_token` replace the template of a tokenizer.json.
    overrides_template: bool = False
    # Whether `add_prefix_space` is about SentencePiece's space marker.
    marks_spaces: bool = False
    # Whether its mask token takes the spaces before it.
    mask_strips: bool = False
    # Whether it reads a vocab.txt as BERT does.
    reads_vocab_txt: bool = False
    # For a SentencePiece model: how many `<extra_id_N>` tokens it adds, and whether it numbers entries as fairseq does.
    sentinels: int = 0
    fairseq_ids: bool = False


_END = "<|endoftext|>"
_GPT2 = TokenizerClass({"bos_token": _END, "eos_token": _END, "unk_token": _END}, pattern="gpt2")
_LLAMA = TokenizerClass(
    {"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"},
    {"add_bos_token": True, "add_prefix_space": True},
    overrides_template=True,
    marks_spaces=True,
)
_ROBERTA = TokenizerClass(
    {**_LLAMA.tokens, "sep_token": "</s>", "pad_token": "<pad>", "cls_token": "<s>", "mask_token": "<mask>"},
    pattern="gpt2",
    prefix=("cls_token",),
    suffix=("sep_token",),
    mask_strips=True,
)
BERT = TokenizerClass(
    {f"{name}_token": f"[{name.upper()}]" for name in ("unk", "sep", "pad", "cls", "mask")},
    prefix=("cls_token",),
    suffix=("sep_token",),
    reads_vocab_txt=True,
)
_BERT_FAMILIES = ("Bert", "DistilBert", "Electra", "MobileBert", "ConvBert", "SqueezeBert", "LayoutLM")
_ADDS_BOS = TokenizerClass(defaults={"add_bos_token": True}, overrides_template=True)

# By `tokenizer_class`, without any "Fast" at its end.
CLASSES = {
    "PreTrainedTokenizer": TokenizerClass(),
    "TokenizersBackend": TokenizerClass(),
    "GPT2Tokenizer": _GPT2,
    "CodeGenTokenizer": _GPT2,
    "GPTNeoXTokenizer": replace(_GPT2, nfc=True, overrides_template=True),
    "WhisperTokenizer": replace(
        _GPT2, prefix=("<|startoftranscript|>", "<|notimestamps|>"), suffix=("eos_token",)
    ),
    "Qwen2Tokenizer": TokenizerClass(
        {"eos_token": _END, "unk_token": _END, "pad_token": _END}, pattern="qwen2", nfc=True
    ),
    **dict.fromkeys(("RobertaTokenizer", "BartTokenizer", "LongformerTokenizer"), _ROBERTA),
    "XLMRobertaTokenizer": replace(_ROBERTA, pattern=None, fairseq_ids=True),
    **{f"{family}Tokenizer": BERT for family in _BERT_FAMILIES},
    "MPNetTokenizer": replace(BERT, tokens={**_ROBERTA.tokens, "unk_token": "[UNK]"}, mask_strips=True),
    "T5Tokenizer": TokenizerClass(
        {"eos_token": "</s>", "unk_token": "<unk>", "pad_token": "<pad>"},
        suffix=("eos_token",),
        sentinels=100,
    ),
    "LlamaTokenizer": _LLAMA,
    "CodeLlamaTokenizer": replace(_ADDS_BOS, tokens=_LLAMA.tokens),
    "GemmaTokenizer": replace(
        _ADDS_BOS,
        tokens={"bos_token": "<bos>", "eos_token": "<eos>", "unk_token": "<unk>", "pad_token": "<pad>"},
    ),
    "CohereTokenizer": replace(
        _ADDS_BOS,
        tokens={"bos_token": "<BOS_TOKEN>", "eos_token": "<|END_OF_TURN_TOKEN|>", "unk_token": "<UNK>"},
    ),
}

# The class of a folder that names none, by config.json's `model_type`.
MODEL_TYPES = {
    **dict.fromkeys(("gpt2", "gpt_neo", "gptj", "opt"), "GPT2Tokenizer"),
    "gpt_neox": "GPTNeoXTokenizer",
    "whisper": "WhisperTokenizer",
    **dict.fromkeys(("qwen2", "qwen2_moe", "qwen3", "qwen3_moe"), "Qwen2Tokenizer"),
    **dict.fromkeys(("roberta", "bart", "longformer"), "RobertaTokenizer"),
    "xlm-roberta": "XLMRobertaTokenizer",
    **{family.lower(): f"{family}Tokenizer" for family in (*_BERT_FAMILIES, "MPNet", "T5")},
    "llama": "LlamaTokenizer",
    **dict.fromkeys(("gemma", "gemma2"), "GemmaTokenizer"),
    "cohere": "CohereTokenizer",
}

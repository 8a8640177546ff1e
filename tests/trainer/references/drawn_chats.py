"""Random chat templates, with the features of published ones, and rows for them."""

from dataclasses import dataclass

PHRASES = [
    "the answer is 12",
    "it's 3456 ...",
    "été e\u0301 漢",
    " the  tool ",
    "\nadd\n\n",
    "<b>user</b>",
    "<extra> ?",
]
TOOLS = [
    {"type": "function", "function": {"name": "add", "description": "<a> & é", "parameters": {"b": 1, "a": None}}},
    {"type": "function", "function": {"name": "now"}},
]


@dataclass
class Template:
    plain: str
    tagged: str  # writes the same text, with the replies in {% generation %}
    reads_parts: bool
    has_tools: bool


def draw_template(draw):
    """Every line of these is a tag, so that only what they output is written."""
    reads_parts, has_tools = draw.random() < 0.3, draw.random() < 0.7
    thinking = draw.choice([None, None, "kept", "last only", "prefilled", "prefill alone", "switched"])
    header = f"'<|open|>' + role + {draw.choice([chr(10), chr(10) * 2, ': '])!r}"
    closing = draw.choice(["'<|close|>'", "'<|close|>\\n'", "eos_token", "' ' + eos_token"])
    dump = draw.choice(["tojson", "tojson(indent=2)", "tojson(sort_keys=true)", "tojson(ensure_ascii=true)"])
    trim = draw.choice(["", " | trim"])
    parts = "m.content if m.content is string else (m.content or []) | map(attribute='text') | join"
    lines = [
        f"{{% macro opening(role) %}}{{{{ {header} }}}}{{% endmacro %}}",
        draw.choice(["", "{{- bos_token }}"]),
        "{% if messages[0].role != 'system' %}",
        draw.choice(["", f"{{{{- opening('system') + (persona or 'the system') + {closing} }}}}"]),
        "{% endif %}",
    ]
    if has_tools:
        lines += [
            draw.choice(["{% if tools %}", "{% if tools is not none %}"]),
            f"{{{{- opening('system') }}}}{{% for t in tools %}}{{{{ t | {dump} }}}}{{% endfor %}}{{{{ {closing} }}}}",
            "{% endif %}",
        ]
    reasoning = "'<think>\\n' + (m.reasoning_content or '') + '</think>'"
    prefill, thought = {
        None: ("''", "''"),
        "kept": ("''", reasoning),
        "last only": ("''", f"({reasoning} if loop.index > last.question else '')"),
        "prefilled": ("'<think>\\n'", "(m.reasoning_content or '') + '</think>'"),
        "prefill alone": ("''", "''"),
        "switched": ("('<think></think>' if enable_thinking is false else '')", "''"),
    }[thinking]
    calls = f"{{% for c in m.tool_calls %}}{{{{ (call_token or '<call>') + c.function | {dump} }}}}{{% endfor %}}"
    lines += [
        "{% set last = namespace(question=0) %}",
        "{% for m in messages %}{% if m.role == 'user' %}{% set last.question = loop.index %}{% endif %}{% endfor %}",
        "{% for m in messages %}",
        f"""  {{% set text = ({parts if reads_parts else "m.content or ''"}){trim} %}}""",
        "  {% if m.role != 'assistant' %}",
        f"    {{{{- opening(m.role) + text + {closing} }}}}",
        "    {% continue %}",
        "  {% endif %}",
        f"  {{{{- opening('assistant') + {prefill} }}}}",
        "  {% generation %}",
        f"    {{{{- {thought} + text }}}}",
        calls if has_tools else "",
        f"    {{{{- {closing} }}}}",
        "  {% endgeneration %}",
        "{% endfor %}",
        "{% if add_generation_prompt %}",
        f"  {{{{- opening('assistant') + {prefill} + {'<think>' if thinking == 'prefill alone' else ''!r} }}}}",
        "{% endif %}",
    ]
    lines = [line.replace(" }}", " -}}") for line in lines if line]
    plain = [line for line in lines if not line.endswith("generation %}")]
    return Template("\n".join(plain) + "\n", "\n".join(lines) + "\n", reads_parts, has_tools)


def draw_text(draw):
    return " ".join(draw.choices(PHRASES, k=draw.randint(1, 3)))


def draw_row(draw, with_tools):
    """A row of "messages", which ends in a reply."""

    def message(role):
        if draw.random() < 0.15:
            return {"role": role, "content": [{"type": "text", "text": draw_text(draw)} for _ in range(2)]}
        return {"role": role, "content": draw_text(draw)}

    def thought():
        key = draw.choice(["reasoning_content", "thinking", "reasoning"])
        return draw.choice([{}, {key: None}, {key: draw_text(draw)}])

    messages = [message("system")] if draw.random() < 0.3 else []
    for _ in range(draw.randint(1, 3)):
        messages.append(message("user"))
        if with_tools and draw.random() < 0.6:
            call = {"type": "function", "function": {"name": "add", "arguments": {"b": "é", "a": None}}}
            content = draw.choice([{}, {"content": None}, {"content": ""}, {"content": "the tool"}])
            messages += [{"role": "assistant", "tool_calls": [call], **content, **thought()}, message("tool")]
        messages.append(message("assistant") | thought())
    row = {"messages": messages}
    row |= {"tools": TOOLS[: draw.randint(1, 2)]} if with_tools else draw.choice([{}, {"tools": None}, {"tools": []}])
    variables = draw.choice([{"enable_thinking": False}, {"enable_thinking": True, "persona": "the name"}])
    return row | draw.choice([{}, {"chat_template_kwargs": variables}])

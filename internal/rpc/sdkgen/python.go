package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sow/sow/internal/rpc"
	"github.com/sow/sow/internal/rpc/shape"
)

var pythonKeywords = strings.Fields("and as assert async await break class continue def del elif else except finally " +
	"for from global if import in is lambda nonlocal not or pass raise return try while with yield")

func pythonName(m member) string {
	if slices.Contains(pythonKeywords, m.key) {
		return m.key + "_"
	}
	return m.key
}

var python = spelling{
	shape.Text: "str", shape.Bool: "bool", shape.Integer: "int", shape.Number: "float", shape.Seconds: "float",
	shape.Time: "datetime", shape.List: "list[ITEM]", shape.Map: "Mapping[str, ITEM]",
	shape.Input: "Input", shape.Output: "Output", shape.Listener: "Callable[[ITEM], object]",
}

func pythonDoc(indent, text string) string {
	if text == "" {
		return ""
	}
	text = strings.ReplaceAll(text, `\`, `\\`)
	if strings.HasSuffix(text, `"`) {
		text += "."
	}
	return wrap(indent, `"""`+text+`"""`) + "\n"
}

func pythonTypes(a *api) string {
	var out strings.Builder
	fmt.Fprintf(&out, `# %s
"""The options that sow takes, and the results that it returns. Durations are in seconds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Final, Literal, TypedDict

from ._streams import Input, Output
from ._terminal import Terminal

PROTOCOL: Final = %d
`, notice, rpc.Protocol)
	for _, set := range []struct {
		name string
		kind shape.Kind
	}{{"INPUT", shape.Input}, {"OUTPUT", shape.Output}, {"MAP", shape.Map}} {
		fmt.Fprintf(&out, "_%s_KEYS: Final = {%s}\n", set.name, joined(a.keys[set.kind], ", ", strconv.Quote))
	}
	var names []string
	for _, e := range a.enums {
		names = append(names, e.name)
		fmt.Fprintf(&out, "\n%s = Literal[\n    %s,\n]\n", e.name, joined(e.values, ",\n    ", strconv.Quote))
	}
	for _, o := range a.objects {
		names = append(names, o.name)
		out.WriteString(pythonClass(o))
	}
	slices.Sort(names)
	fmt.Fprintf(&out, "\n\n__all__ = [\n    %s,\n]\n", joined(names, ",\n    ", strconv.Quote))
	return out.String()
}

func pythonClass(o object) string {
	text := "\n\n@dataclass(frozen=True, kw_only=True)\nclass " + o.name + ":\n"
	if o.input {
		text = "\n\nclass " + o.name + "(TypedDict, total=False):\n"
	}
	if o.doc != "" {
		text += pythonDoc("    ", o.doc) + "\n"
	}
	for _, m := range o.members {
		text += "    " + pythonName(m) + ": " + python.of(m.value, "")
		if o.input {
			text += " | None"
		} else if m.optional {
			text += " | None = None"
		}
		text += "\n" + pythonDoc("    ", o.docOf(m, pythonName))
	}
	return text
}

// flavour is the blocking API or that of asyncio.
type flavour struct{ def, await, callOnce string }

var (
	blocking  = flavour{def: "def", callOnce: "call_once"}
	awaitable = flavour{def: "async def", await: "await ", callOnce: "call_once_async"}
)

func (f flavour) method(m method) string {
	indent, callee := "", f.callOnce
	var params, fields []string
	if m.OnLink {
		indent, callee, params = "    ", "self._call", []string{"self"}
	}
	for _, param := range m.required {
		paramType := python.of(param.value, "types.")
		if param.key == "dir" {
			paramType = "str | os.PathLike[str]"
		}
		params = append(params, pythonName(param)+": "+paramType)
		fields = append(fields, fmt.Sprintf("%q: %s", param.key, pythonName(param)))
	}
	environment := ""
	if !m.OnLink {
		params, environment = append(params, "*", "env: Mapping[str, str] | None = None"), ", env"
	}
	if m.options != "" {
		params = append(params, "**options: Unpack[types."+m.options+"]")
		fields = append(fields, "**options")
	}
	result, decoded := "None", "type(None)"
	if m.result != nil {
		result = python.of(*m.result, "types.")
		decoded = result
	}
	return fmt.Sprintf("%s%s %s(%s) -> %s:\n%s%s    return %s%s(%q, %s, {%s}%s)\n",
		indent, f.def, m.Name, strings.Join(params, ", "), result, pythonDoc(indent+"    ", m.Doc),
		indent, f.await, callee, m.Name, decoded, strings.Join(fields, ", "), environment)
}

func pythonOperations(a *api, f flavour) string {
	functions := a.plain(false)
	names := make([]string, len(functions))
	for i, m := range functions {
		names[i] = m.Name
	}
	slices.Sort(names)
	return fmt.Sprintf(`# %s

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TypeVar, Unpack

from . import types
from ._server import %s
from ._streams import Input, Output

__all__ = [
    %s,
]

T = TypeVar("T")


class Operations(ABC):
    """The methods of a link that are one request each."""

    @abstractmethod
    %s _call(self, method: str, result: type[T], params: Mapping[str, object]) -> T: ...

%s

%s`, notice, f.callOnce, joined(names, ",\n    ", strconv.Quote), f.def, joined(a.plain(true), "\n", f.method), joined(functions, "\n\n", f.method))
}

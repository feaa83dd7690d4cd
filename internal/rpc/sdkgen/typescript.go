package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sow/sow/internal/rpc"
	"github.com/sow/sow/internal/rpc/shape"
)

func camelCase(key string) string { return key[:1] + pascalCase(key)[1:] }

// typeScript writes the types of one direction. qualifier goes before the names of generated types.
type typeScript struct {
	input     bool
	qualifier string
}

func (ts typeScript) name(m member) string {
	if ts.input && m.value.kind == shape.Seconds {
		return camelCase(m.key) + "Ms"
	}
	return camelCase(m.key)
}

func (ts typeScript) typeOf(v value) string {
	names := spelling{
		shape.Text: "string", shape.Bool: "boolean", shape.Integer: "number", shape.Number: "number", shape.Seconds: "number",
		shape.Time: "string", shape.List: "ITEM[]", shape.Map: "Readonly<Record<string, ITEM>>",
		shape.Input: "Input", shape.Output: "Output", shape.Listener: "((event: ITEM) => void)",
	}
	if ts.input {
		names[shape.List] = "readonly ITEM[]"
	}
	return names.of(v, ts.qualifier)
}

func typeScriptDoc(indent, text string) string {
	if text == "" {
		return ""
	}
	if len(text) < 100 {
		return indent + "/** " + text + " */\n"
	}
	return indent + "/**\n" + wrap(indent+" * ", text) + "\n" + indent + " */\n"
}

func typeScriptTypes(a *api) string {
	var out strings.Builder
	fmt.Fprintf(&out, "// %s\n\nimport type { Input, Output } from \"./streams.js\";\n", notice)
	out.WriteString("import type { Terminal } from \"./terminal.js\";\n")
	for _, e := range a.enums {
		fmt.Fprintf(&out, "\nexport type %s =\n  | %s;\n", e.name, joined(e.values, "\n  | ", strconv.Quote))
	}
	for _, o := range a.objects {
		ts := typeScript{input: o.input}
		fmt.Fprintf(&out, "\n%sexport interface %s {\n", typeScriptDoc("", o.doc), o.name)
		for _, m := range o.members {
			doc := o.docOf(m, ts.name)
			if m.value.kind == shape.Seconds && !o.input {
				doc = strings.TrimSpace(doc + " In seconds.")
			}
			out.WriteString(typeScriptDoc("  ", doc))
			switch {
			case o.input:
				fmt.Fprintf(&out, "  %s?: %s | undefined;\n", ts.name(m), ts.typeOf(m.value))
			case m.optional:
				fmt.Fprintf(&out, "  %s?: %s;\n", ts.name(m), ts.typeOf(m.value))
			default:
				fmt.Fprintf(&out, "  %s: %s;\n", ts.name(m), ts.typeOf(m.value))
			}
		}
		out.WriteString("}\n")
	}
	return out.String()
}

// typeScriptMethod returns a method's signature, and the arguments of the call that it makes.
func typeScriptMethod(m method, common string) (signature, arguments string) {
	ts := typeScript{input: true, qualifier: "types."}
	params, fields := "", "...options"
	for _, param := range m.required {
		params += ts.name(param) + ": " + ts.typeOf(param.value) + ", "
		fields += ", " + ts.name(param)
	}
	if m.options != "" {
		common = "types." + m.options + " & " + common
	}
	result := "null"
	if m.result != nil {
		result = typeScript{qualifier: "types."}.typeOf(*m.result)
	}
	return fmt.Sprintf("%s(%soptions: %s = {}): Promise<%s>", camelCase(m.Name), params, common, result),
		fmt.Sprintf("%q, { %s }", m.Name, fields)
}

func typeScriptOperations(a *api) string {
	var out strings.Builder
	fmt.Fprintf(&out, `// %s

import type { Cancellable } from "./server.js";
import type { Input, Output } from "./streams.js";
import type * as types from "./types.js";

/** The version of the protocol that this package speaks. */
export const protocol = %d;
`, notice, rpc.Protocol)
	for _, set := range []struct {
		name string
		kind shape.Kind
	}{{"input", shape.Input}, {"output", shape.Output}, {"listener", shape.Listener}, {"map", shape.Map}, {"duration", shape.Seconds}} {
		fmt.Fprintf(&out, "\nexport const %sKeys = new Set([%s]);\n", set.name, joined(a.keys[set.kind], ", ", strconv.Quote))
	}
	out.WriteString(`
/** The methods of a link that are one request each. */
export abstract class Operations {
  protected abstract call<T>(method: string, params: Cancellable & Record<string, unknown>): Promise<T>;
`)
	for _, m := range a.plain(true) {
		signature, arguments := typeScriptMethod(m, "Cancellable")
		fmt.Fprintf(&out, "\n%s  %s {\n    return this.call(%s);\n  }\n", typeScriptDoc("  ", m.Doc), signature, arguments)
	}
	return out.String() + "}\n"
}

func typeScriptFunctions(a *api) string {
	var out strings.Builder
	fmt.Fprintf(&out, `// %s

import { type Cancellable, callOnce, type ServerOptions } from "./server.js";
import type * as types from "./types.js";
`, notice)
	for _, m := range a.plain(false) {
		signature, arguments := typeScriptMethod(m, "ServerOptions & Cancellable")
		fmt.Fprintf(&out, "\n%sexport function %s {\n  return callOnce(%s);\n}\n", typeScriptDoc("", m.Doc), signature, arguments)
	}
	return out.String()
}

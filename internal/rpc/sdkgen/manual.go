package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sow/sow/internal/rpc/shape"
)

const tableHead = "| Method | What it does | Params | Result |\n|---|---|---|---|\n"

// withMethodTable returns the manual with the table that ends it brought up to date.
func withMethodTable(manual string, a *api) string {
	text, _, _ := strings.Cut(manual, tableHead)
	text += tableHead
	for _, m := range a.methods {
		params := m.all
		if m.OnLink {
			params = append([]member{{key: "link"}}, params...)
		}
		list := joined(params, ", ", func(param member) string {
			if param.key == "link" || slices.Contains(m.Required, param.key) {
				return "**" + param.key + "**"
			}
			return param.key
		})
		text += fmt.Sprintf("| `%s` | %s | %s | %s |\n", m.Name, m.Doc, list, resultName(m.result))
	}
	return text
}

func resultName(v *value) string {
	switch {
	case v == nil:
		return "null"
	case v.kind == shape.List:
		return "list of " + resultName(v.item)
	}
	return "`" + typeScript{}.typeOf(*v) + "`"
}

package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/sow/sow/internal/base/fault"
)

type document struct {
	file    string
	content []byte
}

func (d document) decode() (Config, error) {
	var table map[string]any
	if err := toml.Unmarshal(d.content, &table); err != nil {
		where := d.file
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := syntax.Position()
			where = fmt.Sprintf("%s:%d", d.file, line)
			if lines := strings.Split(string(d.content), "\n"); line <= len(lines) && strings.Contains(lines[line-1], "\u00a0") {
				return Config{}, fault.New(fault.Usage, "config_syntax", where+": the line has a no-break space (U+00A0)",
					"replace it with a plain space")
			}
		}
		return Config{}, fault.New(fault.Usage, "config_syntax", where, "correct the file: it must be TOML, saved as UTF-8").Because(err)
	}
	var c Config
	if err := d.apply("", table, setters(&c)); err != nil {
		return Config{}, err
	}
	return c, nil
}

// apply stores the values of the table whose keys start with prefix.
func (d document) apply(prefix string, table map[string]any, valid map[string]setter) error {
	for _, name := range slices.Sorted(maps.Keys(table)) {
		key, value := prefix+name, table[name]
		if set, ok := valid[key]; ok {
			if err := set(value); err != nil {
				return d.fault("config_value", key, key+" "+err.Error(), "correct the value")
			}
			continue
		}
		if rule, ok := forbidden[strings.ReplaceAll(strings.ToLower(name), "-", "_")]; ok {
			return d.fault("config_forbidden", key, key+" is not allowed: a project's file may not "+rule.danger,
				"remove it, and "+rule.instead+" instead")
		}
		known := knownKeys(valid)
		if !slices.Contains(known, key) {
			return d.fault("config_unknown_key", key, fmt.Sprintf("unknown key %q", key),
				"remove it, or correct it: the nearest valid key is "+nearest(key, known))
		}
		inner, ok := value.(map[string]any)
		if !ok {
			return d.fault("config_value", key, key+" must be a table", "put its keys under a line ["+key+"]")
		}
		if err := d.apply(key+".", inner, valid); err != nil {
			return err
		}
	}
	return nil
}

func (d document) fault(code, key, message, next string) error {
	return fault.New(fault.Usage, code, fmt.Sprintf("%s:%d: %s", d.file, d.line(key), message), next)
}

// line finds where key, or the inline table around it, is first written.
func (d document) line(key string) int {
	var parser unstable.Parser
	parser.Reset(d.content)
	for table := ""; parser.NextExpression(); {
		expression := parser.Expression()
		isValue := expression.Kind == unstable.KeyValue
		written := ""
		if isValue {
			written = table
		}
		var at unstable.Range
		for parts := expression.Key(); parts.Next(); {
			written, at = written+string(parts.Node().Data)+".", parts.Node().Raw
		}
		if strings.HasPrefix(written, key+".") || isValue && strings.HasPrefix(key, written) {
			return parser.Shape(at).Start.Line
		}
		if !isValue {
			table = written
		}
	}
	return 1
}

// knownKeys returns the valid keys and the tables that hold them, sorted.
func knownKeys(valid map[string]setter) []string {
	var known []string
	for key := range valid {
		known = append(known, key)
		if dot := strings.LastIndexByte(key, '.'); dot >= 0 {
			known = append(known, key[:dot])
		}
	}
	slices.Sort(known)
	return slices.Compact(known)
}

// nearest weighs the last part most, since a right key is often in the wrong table.
func nearest(key string, known []string) string {
	const longest = 64
	key = strings.ToLower(key[:min(len(key), longest)])
	last := func(key string) string { return key[strings.LastIndexByte(key, '.')+1:] }
	cost := func(candidate string) int {
		return longest*editDistance(last(key), last(candidate)) + editDistance(key, candidate)
	}
	return slices.MinFunc(known, func(a, b string) int { return cost(a) - cost(b) })
}

// editDistance counts the insertions and deletions that turn a into b.
func editDistance(a, b string) (distance int) {
	for _, edit := range udiff.Strings(a, b) {
		distance += edit.End - edit.Start + len(edit.New)
	}
	return distance
}

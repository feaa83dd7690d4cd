package ignore

import (
	"slices"
	"strings"
)

// layer is one list of rules as seen from one directory. Rules with a path in
// them are followed down the tree a component at a time, so a decision needs
// only the entry's name. The zero layer matches nothing. Layers are immutable.
type layer struct {
	floating *floatingRules
	// cursors are in the order of their rules, then of their steps.
	cursors []cursor
	// ready holds the rules of the cursors that are at their last step.
	ready []*rule
}

// cursor is a rule whose first steps match the directories entered so far.
type cursor struct {
	rule *rule
	step int
}

// floatingRules indexes the rules that match by name. Each list is in file order.
type floatingRules struct {
	all         []cursor
	byName      map[string][]*rule
	byExtension map[string][]*rule
	rest        []*rule
}

// newLayer compiles trimmed lines. With fold, it expects names in lower case.
func newLayer(source string, lines []string, fold bool) layer {
	var rules []*rule
	for i, line := range lines {
		if !isRule(line) {
			continue
		}
		if r := parseRule(line, fold); r != nil {
			r.source, r.line = source, i+1
			rules = append(rules, r)
		}
	}
	return layerOf(rules)
}

// layerOf takes rules in the order of their lines.
func layerOf(rules []*rule) layer {
	var (
		floating *floatingRules
		cursors  []cursor
	)
	for _, r := range rules {
		if !r.floats() {
			cursors = append(cursors, cursor{rule: r})
			continue
		}
		if floating == nil {
			floating = &floatingRules{byName: map[string][]*rule{}, byExtension: map[string][]*rule{}}
		}
		floating.add(r)
	}
	return layer{floating: floating}.with(cursors)
}

func (f *floatingRules) add(r *rule) {
	f.all = append(f.all, cursor{rule: r})
	g := &r.steps[0]
	switch ext := extension(g.suffix); {
	case g.literal:
		f.byName[g.prefix] = append(f.byName[g.prefix], r)
	case len(ext) > 1:
		f.byExtension[ext] = append(f.byExtension[ext], r)
	default:
		f.rest = append(f.rest, r)
	}
}

func extension(name string) string {
	if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
		return name[dot:]
	}
	return ""
}

func (l layer) with(cursors []cursor) layer {
	next := layer{floating: l.floating, cursors: cursors}
	for _, c := range cursors {
		if c.step == len(c.rule.steps)-1 {
			next.ready = append(next.ready, c.rule)
		}
	}
	return next
}

func (l *layer) empty() bool { return l.floating == nil && len(l.cursors) == 0 }

// match returns the last rule that matches an entry of this directory, or nil.
func (l *layer) match(e entry) *rule {
	best := lastMatch(nil, l.ready, e)
	if f := l.floating; f != nil {
		best = lastMatch(best, f.byName[e.name], e)
		best = lastMatch(best, f.byExtension[extension(e.name)], e)
		best = lastMatch(best, f.rest, e)
	}
	return best
}

func lastMatch(best *rule, rules []*rule, e entry) *rule {
	for i := len(rules) - 1; i >= 0; i-- {
		if r := rules[i]; r.lastPairs&^e.pairs == 0 && (best == nil || r.line > best.line) && r.matchesLast(e) {
			return r
		}
	}
	return best
}

// passes reports whether the directory name is c's next component, and not its last.
func (c cursor) passes(name string) bool {
	return c.step < len(c.rule.steps)-1 && c.rule.steps[c.step].matches(name)
}

// enter returns l as seen from the subdirectory name.
func (l *layer) enter(name string) layer {
	var buffer [32]cursor
	next := buffer[:0]
	for _, c := range l.cursors {
		if c.rule.steps[c.step].deep && (len(next) == 0 || next[len(next)-1] != c) {
			next = append(next, c)
		}
		if c.passes(name) {
			next = append(next, cursor{c.rule, c.step + 1})
		}
	}
	if slices.Equal(next, l.cursors) {
		return *l
	}
	return l.with(append([]cursor(nil), next...))
}

// enterByName is enter for the rules that spell out name, and for negated ones.
func (l *layer) enterByName(name string) layer {
	unnamed := func(c cursor) bool {
		previous := cursor{c.rule, c.step - 1}
		named := slices.Contains(l.cursors, previous) && previous.passes(name) && !c.rule.steps[previous.step].anyName()
		return !named && !c.rule.negated
	}
	entered := l.enter(name)
	return layer{}.with(slices.DeleteFunc(entered.all(), unnamed))
}

// all returns a new list of the cursors and the floating rules, in the order of their lines.
func (l *layer) all() []cursor {
	all := slices.Clone(l.cursors)
	if l.floating != nil {
		all = append(all, l.floating.all...)
	}
	slices.SortStableFunc(all, func(a, b cursor) int { return a.rule.line - b.rule.line })
	return all
}

// pending returns a rule with a path in it that may yet match at or below this directory.
func (l *layer) pending() *rule {
	for _, c := range l.cursors {
		if !c.rule.negated {
			return c.rule
		}
	}
	return nil
}

// stack holds the layers of nested ignore files, the strongest last.
type stack []layer

func (s stack) match(e entry) *rule {
	for i := len(s) - 1; i >= 0; i-- {
		if r := s[i].match(e); r != nil {
			return r
		}
	}
	return nil
}

func (s stack) enter(name string) stack {
	if !slices.ContainsFunc(s, func(l layer) bool { return len(l.cursors) > 0 }) {
		return s
	}
	next := make(stack, 0, len(s))
	for i := range s {
		if l := s[i].enter(name); !l.empty() {
			next = append(next, l)
		}
	}
	return next
}

func (s stack) push(l layer) stack {
	if l.empty() {
		return s
	}
	return append(slices.Clip(s), l)
}

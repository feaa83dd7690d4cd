package main

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/sow/sow/internal/rpc"
	"github.com/sow/sow/internal/rpc/shape"
)

// api is the protocol, in terms that suit any language.
type api struct {
	methods []method
	// Each type comes after those that it uses.
	enums   []enum
	objects []object
	// keys lists the params of the kinds that a client must convert.
	keys map[shape.Kind][]string

	source source
	named  map[string]reflect.Type
}

type method struct {
	rpc.Method
	required []member
	// options names the object that has the other params. It is empty if there are none.
	options string
	all     []member
	// result is nil for a method that returns nothing.
	result *value
}

type enum struct {
	name   string
	values []string
}

type object struct {
	name, doc string
	members   []member
	// input means that the client writes it, and may leave out any member.
	input bool
}

type member struct {
	key, goName, doc string
	value            value
	optional         bool
}

// value is a type. Objects and enums have a name, and containers and listeners an item.
type value struct {
	kind shape.Kind
	name string
	item *value
}

// spelling has a language's name for each kind of type, with ITEM for that of its item.
type spelling map[shape.Kind]string

// of returns the name of a type. qualifier goes before those that are generated.
func (s spelling) of(v value, qualifier string) string {
	switch {
	case v.name != "":
		return qualifier + v.name
	case v.item != nil:
		return strings.Replace(s[v.kind], "ITEM", s.of(*v.item, qualifier), 1)
	}
	return s[v.kind]
}

// renamed has the Go names that are too vague, or that collide, outside their packages.
var renamed = map[string]string{
	"watch.Kind":        "WatchEventKind",
	"watch.Side":        "WatchSide",
	"sprite.Info":       "SpriteInfo",
	"seed.File":         "RemoteFile",
	"doctor.Status":     "CheckStatus",
	"sprites.Ephemeral": "EphemeralSprite",
}

// remarks replaces the comments that speak of Go, by TYPE.FIELD.
var remarks = map[string]string{
	"LinkOptions.Progress": "Progress is told how operations go. It must not wait for the link.",
}

// handWritten has the params that the SDKs declare themselves, as METHOD.KEY.
var handWritten = []string{"open.dir", "open.sandbox", "watch.report", "exec.pull", "exec.terminal", "close.link"}

func describe(root string) (*api, error) {
	a := &api{keys: map[shape.Kind][]string{}, named: map[string]reflect.Type{}}
	a.source = source{root: root, read: map[string]bool{}, comments: map[string]string{}, constants: map[string][]string{}}
	a.valueOf(reflect.TypeFor[rpc.Failure](), false)
	a.valueOf(reflect.TypeFor[rpc.WatchEvent](), false)
	for _, row := range rpc.Methods {
		a.methods = append(a.methods, a.methodOf(row))
	}
	return a, a.source.err
}

func (a *api) methodOf(row rpc.Method) method {
	m := method{Method: row, required: make([]member, len(row.Required))}
	options := object{name: pascalCase(row.Name) + "Options", input: true}
	for _, field := range shape.Fields(row.Params) {
		if slices.Contains(handWritten, row.Name+"."+field.Key) {
			m.all = append(m.all, member{key: field.Key})
			a.noteKey(shape.KindOf(field.Type), field.Key)
			continue
		}
		param := a.memberOf(field, true)
		m.all = append(m.all, param)
		if at := slices.Index(row.Required, field.Key); at >= 0 {
			m.required[at] = param
		} else {
			options.members = append(options.members, param)
		}
	}
	if len(options.members) > 0 {
		m.options = options.name
		a.objects = append(a.objects, options)
	}
	if shape.Pointee(row.Result) != reflect.TypeFor[rpc.None]() {
		m.result = new(a.valueOf(row.Result, false))
	}
	return m
}

func (a *api) memberOf(field shape.Field, input bool) member {
	m := member{key: field.Key, goName: field.GoName, optional: field.Optional, value: a.valueOf(field.Type, input)}
	m.doc = cmp.Or(remarks[field.Owner.Name()+"."+field.GoName], a.source.comments[a.source.key(field.Owner)+"."+field.GoName])
	if input {
		a.noteKey(m.value.kind, m.key)
	}
	return m
}

func (a *api) noteKey(kind shape.Kind, key string) {
	if !slices.Contains(a.keys[kind], key) {
		a.keys[kind] = append(a.keys[kind], key)
	}
}

func (a *api) valueOf(t reflect.Type, input bool) value {
	if t == reflect.TypeFor[shape.Handle]() {
		// The only other handle, a sandbox's, is hand-written.
		return value{kind: shape.Object, name: "Terminal"}
	}
	v := value{kind: shape.KindOf(t)}
	switch v.kind {
	case shape.Pointer:
		return a.valueOf(t.Elem(), input)
	case shape.List, shape.Map:
		v.item = new(a.valueOf(t.Elem(), input))
	case shape.Listener:
		v.item = new(a.valueOf(t.In(0), false))
	case shape.Text:
		if values := a.source.constants[a.source.key(t)]; len(values) > 0 {
			if v.name = nameOf(t); a.isNew(v.name, t) {
				a.enums = append(a.enums, enum{v.name, values})
			}
		}
	case shape.Object:
		v.name = nameOf(t)
		if input {
			v.name += "Input"
		}
		if a.isNew(v.name, t) {
			a.addObject(v.name, t, input)
		}
	}
	return v
}

func (a *api) addObject(name string, t reflect.Type, input bool) {
	o := object{name: name, doc: a.source.comments[a.source.key(t)], input: input}
	for _, field := range shape.Fields(t) {
		o.members = append(o.members, a.memberOf(field, input))
	}
	if !input && shape.HasPending(t) {
		o.members = append(o.members, member{key: "pending", doc: "Some path or note needs a decision.", value: value{kind: shape.Bool}})
	}
	a.objects = append(a.objects, o)
}

func nameOf(t reflect.Type) string { return cmp.Or(renamed[t.String()], pascalCase(t.Name())) }

func (a *api) isNew(name string, t reflect.Type) bool {
	earlier, known := a.named[name]
	if known && earlier != t {
		a.source.err = fmt.Errorf("%v and %v are both called %s; add one to the table renamed", earlier, t, name)
	}
	a.named[name] = t
	return !known
}

func pascalCase(key string) string {
	words := strings.Split(key, "_")
	for i, word := range words {
		words[i] = strings.ToUpper(word[:1]) + word[1:]
	}
	return strings.Join(words, "")
}

var goWord = regexp.MustCompile(`\[?[A-Z]\w*(\.\w+)?\]?`)

// docOf returns a member's comment, with the names of its siblings as the language spells them.
func (o object) docOf(m member, spell func(member) string) string {
	doc := goWord.ReplaceAllStringFunc(m.doc, func(word string) string {
		word = strings.Trim(word, "[]")
		if at := slices.IndexFunc(o.members, func(sibling member) bool { return sibling.goName == word }); at >= 0 {
			return "`" + spell(o.members[at]) + "`"
		}
		return word
	})
	return strings.NewReplacer(" nil", " absent", "*/", `*\/`).Replace(doc)
}

// wrap breaks text into lines that start with prefix, and fit in 110 columns if its words do.
func wrap(prefix, text string) string {
	var lines []string
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(word) < 110 {
			lines[last] += " " + word
		} else {
			lines = append(lines, prefix+word)
		}
	}
	return strings.Join(lines, "\n")
}

// joined formats each item, and puts separator between them.
func joined[T any](items []T, separator string, format func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = format(item)
	}
	return strings.Join(texts, separator)
}

// plain returns the methods that are generated whole: those of a link, or the others.
func (a *api) plain(onLink bool) []method {
	return slices.DeleteFunc(slices.Clone(a.methods), func(m method) bool { return m.Custom || m.OnLink != onLink })
}

// Package shape says how the Go API's options and results look in the JSON of
// `sow serve`. The server's codec and the generator of the SDKs' types both
// read it, so the two cannot disagree.
package shape

import (
	"encoding"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sow/sow/link"
)

// Kind is a form that a value takes in JSON.
type Kind int

// The kinds.
const (
	Unsupported Kind = iota // left out of the protocol
	Text
	Bool
	Integer
	Number
	Seconds // a duration, as a number
	Time    // RFC 3339
	List
	Map
	Object
	Pointer
	Input    // bytes that the client supplies
	Output   // bytes that the client takes
	Listener // a function of the client's that is told of events
)

// KindOf returns the form of a Go type.
func KindOf(t reflect.Type) Kind {
	switch t {
	case reflect.TypeFor[time.Duration]():
		return Seconds
	case reflect.TypeFor[time.Time]():
		return Time
	case reflect.TypeFor[io.Reader]():
		return Input
	case reflect.TypeFor[io.Writer]():
		return Output
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer:
		return containing(t, Pointer)
	case t.Kind() == reflect.String, t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return Text
	case t.Kind() == reflect.Bool:
		return Bool
	case zero.CanInt(), zero.CanUint():
		return Integer
	case zero.CanFloat():
		return Number
	case t.Kind() == reflect.Slice:
		return containing(t, List)
	case t.Kind() == reflect.Map && t.Key().Kind() == reflect.String:
		return containing(t, Map)
	case t.Kind() == reflect.Struct:
		return Object
	case t.Kind() == reflect.Func && t.NumIn() == 1 && t.NumOut() == 0 && t.In(0).Kind() == reflect.Struct:
		return Listener
	}
	return Unsupported
}

func containing(t reflect.Type, kind Kind) Kind {
	if KindOf(t.Elem()) == Unsupported {
		return Unsupported
	}
	return kind
}

// Field is one member of an object.
type Field struct {
	// Key is the field's JSON tag, or else its name in snake_case.
	Key string
	// Owner is the struct that declares the field, under the name GoName.
	Owner  reflect.Type
	GoName string
	Type   reflect.Type
	// Optional means that a result leaves it out when it is zero. Lists, numbers and flags are always there.
	Optional bool

	index []int
}

// Fields returns the members of a struct, with those of the structs that it
// embeds. An options struct's Settings count as embedded, and so does a field that is tagged inline.
func Fields(t reflect.Type) []Field {
	fields, ok := knownFields.Load(t)
	if !ok {
		fields = findFields(t)
		knownFields.Store(t, fields)
	}
	return fields.([]Field)
}

var knownFields sync.Map

// hidden has the options that only sow's own code sets.
var hidden = []string{"Options.Removed", "Options.ForCommand", "LinkOptions.FollowEvents", "LinkOptions.IdleTimeout"}

func findFields(t reflect.Type) []Field {
	var fields []Field
	for declared := range t.Fields() {
		key, flags, _ := strings.Cut(declared.Tag.Get("json"), ",")
		kind := KindOf(declared.Type)
		if key == "-" || !declared.IsExported() || kind == Unsupported || slices.Contains(hidden, t.Name()+"."+declared.Name) {
			continue
		}
		if key == "" && (declared.Anonymous || flags == "inline" || declared.Type == reflect.TypeFor[link.Settings]()) {
			for _, inner := range Fields(Pointee(declared.Type)) {
				inner.index = append([]int{declared.Index[0]}, inner.index...)
				fields = append(fields, inner)
			}
			continue
		}
		if key == "" {
			key = snakeCase(declared.Name)
		}
		if kind == Seconds {
			key = strings.TrimSuffix(key, "_ns")
		}
		omitted := strings.Contains(flags, "omit") && (kind == Text || kind == Time || kind == Object)
		fields = append(fields, Field{
			Key: key, Owner: t, GoName: declared.Name, Type: declared.Type,
			Optional: kind == Pointer || omitted, index: declared.Index,
		})
	}
	return fields
}

// Pointee returns the type that t points to, or t if it is no pointer.
func Pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

type pender interface{ Pending() bool }

// HasPending reports whether objects of a struct type also get the member "pending", from their method of that name.
func HasPending(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[pender]())
}

var wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])|([A-Z])([A-Z][a-z]{2})`)

func snakeCase(name string) string {
	return strings.ToLower(wordStart.ReplaceAllString(name, "${1}${3}_${2}${4}"))
}

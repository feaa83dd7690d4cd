package shape

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/sow/sow/link"
)

// Handle is a number that the client chose for one of its own objects.
type Handle int64

// Client turns the handles in a request into Go values.
type Client interface {
	Input(Handle) io.Reader
	Output(Handle) io.Writer
	Listener(Handle) func(event any)
}

// Decode fills in the struct that to points to. A member that is null counts as absent, and an unknown one is an error.
func Decode(members map[string]json.RawMessage, to any, client Client) error {
	return decoder{client}.object(members, reflect.ValueOf(to).Elem())
}

type decoder struct{ client Client }

func (d decoder) object(members map[string]json.RawMessage, v reflect.Value) error {
	fields := Fields(v.Type())
	for _, key := range slices.Sorted(maps.Keys(members)) {
		at := slices.IndexFunc(fields, func(f Field) bool { return f.Key == key })
		if at < 0 {
			return fmt.Errorf("%.80q is unknown", key)
		}
		value := v.FieldByIndex(fields[at].index)
		err := d.value(members[key], value)
		if err == nil && (key == "path" || key == "paths") {
			err = unquotePaths(value)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}

func (d decoder) value(raw json.RawMessage, v reflect.Value) error {
	if string(raw) == "null" {
		return nil
	}
	switch kind := KindOf(v.Type()); kind {
	case Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.value(raw, v.Elem())
	case Object:
		var members map[string]json.RawMessage
		if json.Unmarshal(raw, &members) != nil {
			return errors.New("it must be an object")
		}
		return d.object(members, v)
	case List:
		return d.list(raw, v)
	case Seconds:
		var seconds float64
		if json.Unmarshal(raw, &seconds) != nil || seconds < 0 || seconds > float64(math.MaxInt64/time.Second) {
			return errors.New("it must be a number of seconds, and not negative")
		}
		// Rounding down could reach zero, which often means no limit.
		v.SetInt(int64(math.Ceil(seconds * float64(time.Second))))
		return nil
	case Input, Output, Listener:
		return d.handle(raw, v, kind)
	}
	err := json.Unmarshal(raw, v.Addr().Interface())
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("it must be of type %s, not %s", wrong.Type.Kind(), wrong.Value)
	}
	return err
}

func (d decoder) list(raw json.RawMessage, v reflect.Value) error {
	var items []json.RawMessage
	if json.Unmarshal(raw, &items) != nil {
		return errors.New("it must be a list")
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if string(item) == "null" {
			return fmt.Errorf("item %d is null", i)
		}
		if err := d.value(item, v.Index(i)); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	return nil
}

func (d decoder) handle(raw json.RawMessage, v reflect.Value, kind Kind) error {
	var inline []byte
	if kind == Input && raw[0] == '"' {
		err := json.Unmarshal(raw, &inline)
		v.Set(reflect.ValueOf(bytes.NewReader(inline)))
		return err
	}
	var handle Handle
	if json.Unmarshal(raw, &handle) != nil {
		return errors.New("it must be a handle, which is a whole number")
	}
	switch kind {
	case Input:
		v.Set(reflect.ValueOf(d.client.Input(handle)))
	case Output:
		v.Set(reflect.ValueOf(d.client.Output(handle)))
	default:
		tell := d.client.Listener(handle)
		v.Set(reflect.MakeFunc(v.Type(), func(args []reflect.Value) []reflect.Value {
			tell(args[0].Interface())
			return nil
		}))
	}
	return nil
}

// unquotePaths lets a request name a file as a result named it, where the Go API takes a plain string.
func unquotePaths(v reflect.Value) error {
	switch v.Type() {
	case reflect.TypeFor[[]string]():
		for i := range v.Len() {
			if err := unquotePaths(v.Index(i)); err != nil {
				return err
			}
		}
	case reflect.TypeFor[string]():
		var path link.Path
		if path.UnmarshalText([]byte(v.String())) != nil {
			return errors.New(`a name that starts with " must be a quoted string, as in results`)
		}
		v.SetString(string(path))
	}
	return nil
}

// Clear zeroes one member of the struct that of points to, and reports whether there is such a member.
func Clear(of any, key string) bool {
	v := reflect.ValueOf(of).Elem()
	for _, field := range Fields(v.Type()) {
		if field.Key == key {
			v.FieldByIndex(field.index).SetZero()
			return true
		}
	}
	return false
}

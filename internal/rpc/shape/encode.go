package shape

import (
	"reflect"
	"time"
)

// Encode returns a result as a value for encoding/json. Unlike that package, it never makes a list null.
func Encode(result any) any {
	if result == nil {
		return nil
	}
	return encode(reflect.ValueOf(result))
}

func encode(v reflect.Value) any {
	switch KindOf(v.Type()) {
	case Pointer:
		if v.IsNil() {
			return nil
		}
		return encode(v.Elem())
	case Seconds:
		return time.Duration(v.Int()).Seconds()
	case List:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = encode(v.Index(i))
		}
		return items
	case Map:
		members := make(map[string]any, v.Len())
		for key, value := range v.Seq2() {
			members[key.String()] = encode(value)
		}
		return members
	case Object:
		return encodeObject(v)
	}
	return v.Interface()
}

func encodeObject(v reflect.Value) map[string]any {
	members := map[string]any{}
	whole := true
	for _, field := range Fields(v.Type()) {
		value, err := v.FieldByIndexErr(field.index)
		if err != nil {
			// The field belongs to an embedded pointer that is nil.
			value, whole = reflect.Zero(field.Type), false
		}
		if !field.Optional || !value.IsZero() {
			members[field.Key] = encode(value)
		}
	}
	if HasPending(v.Type()) {
		addressable := reflect.New(v.Type())
		addressable.Elem().Set(v)
		members["pending"] = whole && addressable.Interface().(pender).Pending()
	}
	return members
}

package link

import (
	"reflect"
	"slices"
)

// Remove drops what is set in less: the items of a list, and any other setting whatever its value.
// A secret is found by its local path. Remove returns the items that s did not have.
func (s *Settings) Remove(less Settings) (missing []string) {
	for _, secret := range less.Secrets {
		same := func(own Secret) bool { return own.Local == secret.Local }
		if !slices.ContainsFunc(s.Secrets, same) {
			missing = append(missing, secret.Local)
		}
		s.Secrets = slices.DeleteFunc(slices.Clone(s.Secrets), same)
	}
	less.Secrets = nil
	return append(missing, remove(reflect.ValueOf(s).Elem(), reflect.ValueOf(less))...)
}

// remove is Remove for any part of the settings.
func remove(own, less reflect.Value) (missing []string) {
	if less.IsZero() {
		return nil
	}
	if less.Kind() == reflect.Struct {
		for i := range less.NumField() {
			missing = append(missing, remove(own.Field(i), less.Field(i))...)
		}
		return missing
	}
	list, isList := own.Addr().Interface().(*[]string)
	if !isList {
		own.SetZero()
		return nil
	}
	for _, item := range less.Interface().([]string) {
		if !slices.Contains(*list, item) {
			missing = append(missing, item)
		}
		*list = slices.DeleteFunc(slices.Clone(*list), func(own string) bool { return own == item })
	}
	return missing
}

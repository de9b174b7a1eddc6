package report

import (
	"math"
	"reflect"
)

// storableCopy returns a deep copy in which nil lists are empty, and NaN and infinity are gone, since neither JSON nor
// a chart can hold them. Such a number is dropped together with the nearest optional value or list row around it.
// The original is never written to: an analysis may share memory with a cached model.
func storableCopy[Value any](original *Value) *Value {
	copied := original
	makeStorable(reflect.ValueOf(&copied).Elem())
	return copied
}

// makeStorable replaces each pointer and list in value by a storable copy.
// It returns false if value itself has to be dropped.
func makeStorable(value reflect.Value) bool {
	switch value.Kind() {
	case reflect.Float64:
		return !math.IsNaN(value.Float()) && !math.IsInf(value.Float(), 0)
	case reflect.Struct:
		return makeFieldsStorable(value)
	case reflect.Pointer:
		value.Set(storablePointer(value))
	case reflect.Slice:
		value.Set(storableRows(value))
	default:
	}
	return true
}

func makeFieldsStorable(value reflect.Value) bool {
	for i := range value.NumField() {
		field := value.Field(i)
		// An embedded struct may have exported fields even if its own name is not exported.
		mayBeStored := field.CanSet() || field.Kind() == reflect.Struct
		if mayBeStored && !makeStorable(field) {
			return false
		}
	}
	return true
}

func storablePointer(pointer reflect.Value) reflect.Value {
	if pointer.IsNil() {
		return pointer
	}
	copied := reflect.New(pointer.Type().Elem())
	copied.Elem().Set(pointer.Elem())
	if !makeStorable(copied.Elem()) {
		return reflect.Zero(pointer.Type())
	}
	return copied
}

func storableRows(rows reflect.Value) reflect.Value {
	copied := reflect.MakeSlice(rows.Type(), rows.Len(), rows.Len())
	kept := 0
	for i := range rows.Len() {
		row := copied.Index(kept)
		row.Set(rows.Index(i))
		if makeStorable(row) {
			kept++
		}
	}
	return copied.Slice(0, kept)
}

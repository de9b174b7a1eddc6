package report

import (
	"math"
	"reflect"
)

// makeStorable makes a nil list empty, and takes out NaN and infinity, which neither JSON nor a chart can hold.
// Such a number goes with the nearest optional value or row that holds it. The result is false if there is none.
func makeStorable(value reflect.Value) bool {
	switch value.Kind() {
	case reflect.Float64:
		return !math.IsNaN(value.Float()) && !math.IsInf(value.Float(), 0)
	case reflect.Pointer:
		if !value.IsNil() && !makeStorable(value.Elem()) {
			value.SetZero()
		}
	case reflect.Struct:
		for i := range value.NumField() {
			if !makeStorable(value.Field(i)) {
				return false
			}
		}
	case reflect.Slice:
		keepStorableRows(value)
	default:
	}
	return true
}

func keepStorableRows(rows reflect.Value) {
	if !rows.CanSet() { // unexported, and so not stored
		return
	}
	if rows.IsNil() {
		rows.Set(reflect.MakeSlice(rows.Type(), 0, 0))
	}
	kept := 0
	for i := range rows.Len() {
		if makeStorable(rows.Index(i)) {
			rows.Index(kept).Set(rows.Index(i))
			kept++
		}
	}
	rows.SetLen(kept)
}

package gobzero

import (
	"encoding"
	"encoding/gob"
	"reflect"
	"sync"
)

// MarshalsItself reports whether gob leaves the values of t to a method of theirs.
func MarshalsItself(t reflect.Type) bool { return marshals(reflect.PointerTo(t)) }

func marshals(t reflect.Type) bool {
	return t.Implements(reflect.TypeFor[gob.GobEncoder]()) || t.Implements(reflect.TypeFor[encoding.BinaryMarshaler]())
}

// isLosable reports whether gob may leave out a field of this type although it is not nil. It sends any struct or array.
func isLosable(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer && t.Elem().Kind() != reflect.Struct && t.Elem().Kind() != reflect.Array
}

var holders sync.Map // the answers of holdsLosable

// holdsLosable reports whether a value of t can have such a field anywhere, or one that embedding hides.
// No other value is searched.
func holdsLosable(t reflect.Type) bool {
	holds, ok := holders.Load(t)
	if !ok {
		holds = reachesLosable(t, map[reflect.Type]bool{})
		holders.Store(t, holds)
	}
	return holds.(bool)
}

func reachesLosable(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] || MarshalsItself(t) {
		return EmbedsMarshaler(t)
	}
	switch seen[t] = true; t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array:
		return reachesLosable(t.Elem(), seen)
	case reflect.Map:
		return reachesLosable(t.Key(), seen) || reachesLosable(t.Elem(), seen)
	case reflect.Struct:
		for f := range t.Fields() {
			if isSkipped(f) || f.IsExported() && (isLosable(f.Type) || reachesLosable(f.Type, seen)) {
				return true
			}
		}
	}
	return t.Kind() == reflect.Interface
}

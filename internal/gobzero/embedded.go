package gobzero

import (
	"bytes"
	"encoding"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"
)

// Embedding hides exported fields from gob in two ways. A struct gains the marshaler of a field that it embeds, which knows
// nothing of the others. And gob skips an embedded struct of an unexported type, with all that it promotes.

// EmbedsMarshaler reports whether t may marshal itself only by the method of an embedded field.
func EmbedsMarshaler(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || !MarshalsItself(t) {
		return false
	}
	for f := range t.Fields() {
		if f.Anonymous && (marshals(f.Type) || MarshalsItself(f.Type)) {
			return true
		}
	}
	return false
}

// checkMarshaled is for a value whose type embeds a marshaler. Reflection cannot tell a promoted method from a type's own, so it
// tries what would arrive.
func checkMarshaled(v reflect.Value) error {
	if v.IsZero() {
		return nil
	}
	switch name, err := lostInTrial(v); {
	case err != nil: // as when the method of an embedded pointer finds that nil
		return fmt.Errorf(" cannot be decoded (%w): give the embedded field a name", err)
	case name != "":
		return fmt.Errorf("%s would be lost, as gob leaves the struct to a marshaler that omits it: give the embedded field a name", name)
	}
	return nil
}

func lostInTrial(v reflect.Value) (name string, err error) {
	defer Catch(&err)
	data, err := marshal(v)
	if err != nil {
		return "", err
	}
	arrived := reflect.New(v.Type())
	switch to := arrived.Interface().(type) {
	case gob.GobDecoder:
		err = to.GobDecode(data)
	case encoding.BinaryUnmarshaler:
		err = to.UnmarshalBinary(data)
	default:
		err = errors.New("it has no method for that")
	}
	return lostField(v, arrived.Elem()), err
}

// marshal takes a value that marshals itself, and chooses the method as gob does.
func marshal(v reflect.Value) ([]byte, error) {
	p := reflect.New(v.Type())
	p.Elem().Set(v)
	if encoder, ok := p.Interface().(gob.GobEncoder); ok {
		return encoder.GobEncode()
	}
	return p.Interface().(encoding.BinaryMarshaler).MarshalBinary()
}

// lostField names an exported field, a promoted one too, that had something in it and arrived with nothing.
func lostField(sent, arrived reflect.Value) string {
	for f, field := range sent.Fields() {
		there := arrived.Field(f.Index[0])
		if f.IsExported() && there.IsZero() && !isEmpty(field) {
			return "." + f.Name
		}
		if f.Anonymous {
			if name := lostPromoted(field, there); name != "" {
				return "." + f.Name + name
			}
		}
	}
	return ""
}

// lostPromoted is lostField for an embedded field, which may be a pointer, or no struct.
func lostPromoted(sent, arrived reflect.Value) string {
	if sent = reflect.Indirect(sent); sent.Kind() != reflect.Struct {
		return ""
	}
	if arrived = reflect.Indirect(arrived); !arrived.IsValid() {
		arrived = reflect.Zero(sent.Type())
	}
	if t := sent.Type(); MarshalsItself(t) && !EmbedsMarshaler(t) && !arrived.IsZero() {
		return "" // it has its own idea of what matters
	}
	return lostField(sent, arrived)
}

// isEmpty reports whether v means the same as the zero value.
func isEmpty(v reflect.Value) bool {
	switch {
	case v.IsZero():
		return true
	case v.Kind() == reflect.Slice || v.Kind() == reflect.Map:
		return v.Len() == 0
	case !MarshalsItself(v.Type()):
		return false
	}
	data, err := marshal(v)
	zero, zeroErr := marshal(reflect.Zero(v.Type()))
	return err == nil && zeroErr == nil && bytes.Equal(data, zero)
}

// isSkipped reports whether gob passes over a field that may promote exported ones.
func isSkipped(f reflect.StructField) bool { return f.Anonymous && !f.IsExported() }

func checkSkipped(v reflect.Value) error {
	if name := lostPromoted(v, reflect.Zero(v.Type())); name != "" {
		return fmt.Errorf("%s would be lost, as gob skips an embedded type that is unexported: export it", name)
	}
	return nil
}

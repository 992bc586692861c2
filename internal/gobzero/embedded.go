package gobzero

import (
	"encoding"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"
)

// EmbedsMarshaler reports whether t may marshal itself only by the method of an embedded field, which knows nothing of the others.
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

// checkEmbedded is for a value whose type embeds a marshaler. Reflection cannot tell a promoted method from a type's own, so it
// tries what would arrive.
func checkEmbedded(v reflect.Value) (err error) {
	const remedy = "give the embedded field a name"
	if v.IsZero() {
		return nil
	}
	defer func() {
		if r := recover(); r != nil { // the method of an embedded pointer finds that nil
			err = fmt.Errorf(" cannot be decoded (%v): %s", r, remedy)
		}
	}()
	sent, arrived := reflect.New(v.Type()), reflect.New(v.Type())
	sent.Elem().Set(v)
	if err := remarshal(arrived, sent); err != nil {
		return fmt.Errorf(" cannot be decoded: %w", err)
	}
	if name := lostField(v, arrived.Elem()); name != "" {
		return fmt.Errorf("%s would be lost, as gob leaves the whole struct to the method of a field that it embeds: %s", name, remedy)
	}
	return nil
}

// remarshal chooses the methods as gob does.
func remarshal(to, from reflect.Value) error {
	var data []byte
	var err error
	switch from := from.Interface().(type) {
	case gob.GobEncoder:
		data, err = from.GobEncode()
	case encoding.BinaryMarshaler:
		data, err = from.MarshalBinary()
	}
	if err != nil {
		return err
	}
	switch to := to.Interface().(type) {
	case gob.GobDecoder:
		return to.GobDecode(data)
	case encoding.BinaryUnmarshaler:
		return to.UnmarshalBinary(data)
	}
	return errors.New("it has no method for that")
}

func lostField(sent, arrived reflect.Value) string {
	for f, field := range sent.Fields() {
		there := arrived.Field(f.Index[0])
		if f.IsExported() && !isEmpty(field) && there.IsZero() {
			return "." + f.Name
		}
		if f.Anonymous && EmbedsMarshaler(f.Type) {
			if name := lostField(field, there); name != "" {
				return "." + f.Name + name
			}
		}
	}
	return ""
}

func isEmpty(v reflect.Value) bool {
	return v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}

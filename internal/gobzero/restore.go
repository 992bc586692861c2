package gobzero

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
)

var errMisfit = errors.New("the note of pointers to zero values does not fit the value")

// Restore makes the pointers that a [Note] lists. V is settable, and was zero before gob decoded into it: gob leaves alone
// the fields that it was not sent.
func Restore(v reflect.Value, note []byte) error {
	if len(note) == 0 {
		return nil
	}
	var t trail
	if err := json.Unmarshal(note, &t); err != nil {
		return fmt.Errorf("%w: %w", errMisfit, err)
	}
	return t.restore(v)
}

func (t trail) restore(v reflect.Value) error {
	for ; v.Kind() == reflect.Pointer; v = v.Elem() {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
	}
	if len(t) == 0 || !holdsLosable(v.Type()) {
		return nil
	}
	switch v.Kind() {
	case reflect.Struct:
		return t.restoreStruct(v)
	case reflect.Slice, reflect.Array:
		return t.restoreList(v)
	case reflect.Map:
		return t.restoreMap(v)
	}
	if v.IsNil() {
		return errMisfit
	}
	return t.restoreCopy(v.Elem(), v.Set)
}

// restoreCopy is for what a map or an interface holds, which cannot be changed in place.
func (t trail) restoreCopy(v reflect.Value, set func(reflect.Value)) error {
	clone := reflect.New(v.Type()).Elem()
	clone.Set(v)
	err := t.restore(clone)
	set(clone)
	return err
}

func (t trail) restoreStruct(v reflect.Value) error {
	for name, rest := range t {
		f, ok := v.Type().FieldByName(name)
		if !ok {
			continue // as gob does
		}
		field, err := v.FieldByIndexErr(f.Index)
		if err != nil || !field.CanSet() {
			return errMisfit
		}
		if err := rest.restore(field); err != nil {
			return err
		}
	}
	return nil
}

func (t trail) restoreList(v reflect.Value) error {
	for step, rest := range t {
		i, err := strconv.Atoi(step)
		if err != nil || i < 0 || i >= v.Len() {
			return errMisfit
		}
		if err := rest.restore(v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (t trail) restoreMap(v reflect.Value) error {
	found := 0
	for _, key := range v.MapKeys() {
		step := keyName(key)
		if rest, ok := t[step]; ok && step != "" {
			if err := rest.restoreCopy(v.MapIndex(key), func(element reflect.Value) { v.SetMapIndex(key, element) }); err != nil {
				return err
			}
			found++
		}
	}
	if found != len(t) {
		return errMisfit
	}
	return nil
}

// Package gobzero carries the pointers that [encoding/gob] loses. Gob leaves out a field that points to 0, false, "" or
// anything else that is empty, so that it arrives as nil. The sender takes a [Note] of those fields, which travels beside the
// value, and the receiver calls [Restore]. What gob would lose beyond repair, Note refuses.
package gobzero

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"unicode"
)

// A trail leads to lost pointers by field names, indices and map keys, and is empty at one. Like gob it passes through pointers
// and interfaces and goes by name, so it suits any type that gob can decode the value into.
type trail map[string]trail

// Note says which pointers of v gob loses, or is empty. It is for a value that gob has encoded, and so has no cycle. The
// error names a field that could not be restored.
func Note(v reflect.Value) ([]byte, error) {
	t, err := findInField(v)
	if err != nil {
		return nil, fmt.Errorf("%v%w", v.Type(), err)
	}
	if t == nil {
		return nil, nil
	}
	return json.Marshal(t)
}

// Catch makes an error of a panic, and must be deferred. Gob passes on those of a value's own methods.
func Catch(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("panic: %v", r)
	}
}

func findInField(v reflect.Value) (trail, error) {
	if !isLosable(v.Type()) || v.IsNil() {
		return find(v)
	}
	for v.Kind() == reflect.Pointer {
		if v.IsNil() {
			return nil, errors.New(" points to a nil pointer, which gob cannot carry")
		}
		v = v.Elem()
	}
	if v.IsZero() || v.Kind() == reflect.Slice && v.Len() == 0 {
		return trail{}, nil
	}
	return find(v)
}

func find(v reflect.Value) (trail, error) {
	if !v.IsValid() || !holdsLosable(v.Type()) {
		return nil, nil
	}
	switch v.Kind() {
	case reflect.Struct:
		if EmbedsMarshaler(v.Type()) {
			return nil, checkMarshaled(v)
		}
		return findInStruct(v)
	case reflect.Slice, reflect.Array:
		return findInList(v)
	case reflect.Map:
		return findInMap(v)
	}
	return find(v.Elem())
}

func (t trail) with(step string, rest trail) trail {
	if t == nil {
		t = trail{}
	}
	t[step] = rest
	return t
}

func findInStruct(v reflect.Value) (t trail, _ error) {
	for f, field := range v.Fields() {
		var rest trail
		var err error
		if f.IsExported() {
			rest, err = findInField(field)
		} else if isSkipped(f) {
			err = checkSkipped(field)
		}
		if err != nil {
			return nil, fmt.Errorf(".%s%w", f.Name, err)
		} else if rest != nil {
			t = t.with(f.Name, rest)
		}
	}
	return t, nil
}

func findInList(v reflect.Value) (t trail, _ error) {
	for i := range v.Len() {
		if rest, err := find(v.Index(i)); err != nil {
			return nil, fmt.Errorf("[%d]%w", i, err)
		} else if rest != nil {
			t = t.with(strconv.Itoa(i), rest)
		}
	}
	return t, nil
}

func findInMap(v reflect.Value) (t trail, _ error) {
	for key, element := range v.Seq2() {
		if rest, err := find(key); err != nil {
			return nil, fmt.Errorf("'s key%w", err)
		} else if rest != nil {
			return nil, errors.New(" has a key with a pointer to a zero value, which gob cannot carry")
		}
		rest, err := find(element)
		if err != nil {
			return nil, fmt.Errorf("[%v]%w", key, err)
		} else if rest == nil {
			continue
		}
		step := keyName(key)
		if step == "" {
			return nil, fmt.Errorf("[%v]%s points to a zero value, which can travel in a map only under a string or an integer", key, rest.first())
		}
		t = t.with(step, rest)
	}
	return t, nil
}

// first spells out the way to one of the pointers.
func (t trail) first() string {
	if len(t) == 0 {
		return ""
	}
	step := slices.Min(slices.Collect(maps.Keys(t)))
	if unicode.IsLetter([]rune(step)[0]) {
		return "." + step + t[step].first()
	}
	return "[" + step + "]" + t[step].first()
}

// keyName is empty for a kind of key that need not be the same once it has travelled.
func keyName(key reflect.Value) string {
	switch {
	case key.Kind() == reflect.String:
		return strconv.Quote(key.String()) // JSON would change what is not UTF-8
	case key.CanInt():
		return strconv.FormatInt(key.Int(), 10)
	case key.CanUint():
		return strconv.FormatUint(key.Uint(), 10)
	}
	return ""
}

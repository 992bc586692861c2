package rpc

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/verbena-mpi/verbena/internal/gobzero"
)

// A codec moves the values of one type. What has no pointer goes as it lies in memory. Strings, slices, arrays and structs
// are taken apart, and any other part is left to gob.
type codec struct {
	shape          string // the same for two types only if each can take the other's bytes
	least          int    // bytes of a value
	encode, decode func(*message, unsafe.Pointer) error
}

// newCodec is given the types that t is a part of.
func newCodec(t reflect.Type, outer []reflect.Type) codec {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[Bulk]():
		return codec{"Bulk", 1, encodeBulk, decodeBulk}
	case isFlat(t):
		return flatCodec(t)
	case gobzero.MarshalsItself(t) && !gobzero.EmbedsMarshaler(t) || slices.Contains(outer, t):
	case kind == reflect.String:
		return codec{"string", 1, encodeString, decodeString}
	case kind == reflect.Slice && t.Elem() == reflect.TypeFor[byte]():
		return codec{"[]byte", 1, encodeBytes, decodeBytes}
	case kind == reflect.Slice:
		return sliceCodec(t, newCodec(t.Elem(), append(outer, t)))
	case kind == reflect.Array:
		return arrayCodec(t, newCodec(t.Elem(), append(outer, t)))
	case kind == reflect.Struct && !slices.ContainsFunc(slices.Collect(t.Fields()), isHidden):
		return structCodec(t, append(outer, t))
	}
	return gobCodec(t)
}

func isHidden(f reflect.StructField) bool { return !f.IsExported() }

func isFlat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return isFlat(t.Elem())
	case reflect.Struct:
		return !slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return !isFlat(f.Type) })
	}
	return t.Kind() <= reflect.Complex128
}

// flatShape has the sizes and offsets, which differ between architectures.
func flatShape(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), flatShape(t.Elem()))
	case reflect.Struct:
		var fields []string
		for f := range t.Fields() {
			fields = append(fields, fmt.Sprintf("%s %s @%d", f.Name, flatShape(f.Type), f.Offset))
		}
		return fmt.Sprintf("struct{%s}/%d", strings.Join(fields, "; "), t.Size())
	case reflect.Int, reflect.Uint, reflect.Uintptr:
		return fmt.Sprint(t.Kind(), t.Bits())
	}
	return t.Kind().String()
}

func flatCodec(t reflect.Type) codec {
	size := int(t.Size())
	return codec{flatShape(t), size,
		func(m *message, p unsafe.Pointer) error { return m.putFlat(p, size) },
		func(m *message, p unsafe.Pointer) error { return m.takeFlat(p, size) },
	}
}

func (m *message) putFlat(p unsafe.Pointer, size int) error {
	if size > MaxMessage {
		return errTooLong(size)
	}
	m.data = append(m.data, unsafe.Slice((*byte)(p), size)...)
	return nil
}

func (m *message) takeFlat(p unsafe.Pointer, size int) error {
	data, err := m.take(size)
	copy(unsafe.Slice((*byte)(p), size), data)
	return err
}

func encodeString(m *message, p unsafe.Pointer) error {
	s := *(*string)(p)
	m.putCount(len(s))
	return m.putFlat(unsafe.Pointer(unsafe.StringData(s)), len(s))
}

func decodeString(m *message, p unsafe.Pointer) error {
	data, err := m.takeBytes()
	*(*string)(p) = string(data)
	return err
}

func encodeBytes(m *message, p unsafe.Pointer) error {
	b := *(*[]byte)(p)
	m.putCount(len(b))
	return m.putFlat(unsafe.Pointer(unsafe.SliceData(b)), len(b))
}

func decodeBytes(m *message, p unsafe.Pointer) error {
	data, err := m.takeBytes()
	if len(data) > 0 {
		*(*[]byte)(p) = bytes.Clone(data)
	}
	return err
}

// each applies f to n elements that lie end to end.
func each(f func(*message, unsafe.Pointer) error, m *message, p unsafe.Pointer, n, size int) error {
	for i := range n {
		if err := f(m, unsafe.Add(p, i*size)); err != nil {
			return err
		}
	}
	return nil
}

func arrayCodec(t reflect.Type, element codec) codec {
	n, size := t.Len(), int(t.Elem().Size())
	return codec{fmt.Sprintf("[%d]%s", n, element.shape), n * element.least,
		func(m *message, p unsafe.Pointer) error { return each(element.encode, m, p, n, size) },
		func(m *message, p unsafe.Pointer) error { return each(element.decode, m, p, n, size) },
	}
}

func sliceCodec(t reflect.Type, element codec) codec {
	flat, size := isFlat(t.Elem()), int(t.Elem().Size())
	return codec{"[]" + element.shape, 1,
		func(m *message, p unsafe.Pointer) error {
			v := reflect.NewAt(t, p).Elem()
			if m.putCount(v.Len()); flat {
				return m.putFlat(v.UnsafePointer(), v.Len()*size)
			}
			return each(element.encode, m, v.UnsafePointer(), v.Len(), size)
		},
		func(m *message, p unsafe.Pointer) error {
			n, err := m.takeCount(element.least)
			if n == 0 {
				return err
			}
			v := reflect.NewAt(t, p).Elem()
			v.Grow(n)
			if v.SetLen(n); flat {
				return m.takeFlat(v.UnsafePointer(), n*size)
			}
			return each(element.decode, m, v.UnsafePointer(), n, size)
		},
	}
}

func structCodec(t reflect.Type, outer []reflect.Type) codec {
	type field struct {
		codec
		offset uintptr
	}
	var fields []field
	var shapes []string
	least := 0
	for f := range t.Fields() {
		c := newCodec(f.Type, outer)
		fields, shapes, least = append(fields, field{c, f.Offset}), append(shapes, f.Name+" "+c.shape), least+c.least
	}
	return codec{"struct{" + strings.Join(shapes, "; ") + "}", least,
		func(m *message, p unsafe.Pointer) (err error) {
			for i := 0; i < len(fields) && err == nil; i++ {
				err = fields[i].encode(m, unsafe.Add(p, fields[i].offset))
			}
			return err
		},
		func(m *message, p unsafe.Pointer) (err error) {
			for i := 0; i < len(fields) && err == nil; i++ {
				err = fields[i].decode(m, unsafe.Add(p, fields[i].offset))
			}
			return err
		},
	}
}

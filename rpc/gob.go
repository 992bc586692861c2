package rpc

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/verbena-mpi/verbena/internal/gobzero"
)

// Gob compiles an engine for each stream, which takes longer than a call. So a value travels with the preamble of its stream,
// which is the types and a zero value, and any decoder that has read the same preamble can take it. A stream with interfaces
// gains types as it goes, so it serves only once.
type gobStreams struct {
	t, box             reflect.Type // gob takes a nil pointer only as a field
	open               bool         // it has interfaces
	encoders, decoders sync.Pool
}

type gobStream struct {
	bytes.Buffer
	preamble []byte
	encoder  *gob.Encoder
	decoder  *gob.Decoder
}

func gobCodec(t reflect.Type) codec {
	g := &gobStreams{t: t, box: reflect.StructOf([]reflect.StructField{{Name: "Value", Type: t}})}
	return codec{"gob(" + g.shape(t, nil) + ")", 1, g.encode, g.decode}
}

// shape is stricter than gob, which would drop the fields that only one side has.
func (g *gobStreams) shape(t reflect.Type, outer []reflect.Type) string {
	if i := slices.Index(outer, t); i >= 0 {
		return fmt.Sprint("#", i)
	}
	if gobzero.MarshalsItself(t) {
		return t.String()
	}
	switch outer = append(outer, t); t.Kind() {
	case reflect.Pointer:
		return "*" + g.shape(t.Elem(), outer)
	case reflect.Slice:
		return "[]" + g.shape(t.Elem(), outer)
	case reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), g.shape(t.Elem(), outer))
	case reflect.Map:
		return fmt.Sprintf("map[%s]%s", g.shape(t.Key(), outer), g.shape(t.Elem(), outer))
	case reflect.Struct:
		var fields []string
		for f := range t.Fields() {
			if f.IsExported() {
				fields = append(fields, f.Name+" "+g.shape(f.Type, outer))
			}
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	case reflect.Interface:
		g.open = true
	}
	return t.Kind().String()
}

func (g *gobStreams) encode(m *message, p unsafe.Pointer) (err error) {
	defer gobzero.Catch(&err)
	if kind := g.t.Kind(); kind == reflect.Chan || kind == reflect.Func { // gob would skip the field
		return fmt.Errorf("a %v has no encoding", g.t)
	}
	box := reflect.New(g.box)
	s, _ := g.encoders.Get().(*gobStream)
	if s == nil {
		s = new(gobStream)
		s.encoder = gob.NewEncoder(s)
		if err := s.encoder.EncodeValue(box); err != nil {
			return err
		}
		s.preamble = bytes.Clone(s.Bytes())
	}
	s.Reset()
	box.Elem().Field(0).Set(reflect.NewAt(g.t, p).Elem())
	if err := s.encoder.EncodeValue(box); err != nil {
		return err
	}
	note, err := gobzero.Note(box.Elem().Field(0))
	if err != nil {
		return err
	}
	m.putBytes(note)
	m.putBytes(s.preamble)
	if m.putBytes(s.Bytes()); !g.open {
		g.encoders.Put(s)
	}
	return nil
}

func (g *gobStreams) decode(m *message, p unsafe.Pointer) (err error) {
	defer gobzero.Catch(&err)
	note, errNote := m.takeBytes()
	preamble, errPreamble := m.takeBytes()
	value, err := m.takeBytes()
	if errNote != nil || errPreamble != nil || err != nil {
		return errMalformed
	}
	s, _ := g.decoders.Get().(*gobStream)
	if s == nil || !bytes.Equal(s.preamble, preamble) {
		s = &gobStream{preamble: bytes.Clone(preamble)}
		s.decoder = gob.NewDecoder(s)
		s.Write(preamble)
		if err := s.decoder.DecodeValue(reflect.New(g.box)); err != nil {
			return err
		}
	}
	s.Reset()
	s.Write(value)
	box := reflect.New(g.box)
	if err := s.decoder.DecodeValue(box); err != nil {
		return err
	}
	if reflect.NewAt(g.t, p).Elem().Set(box.Elem().Field(0)); !g.open {
		g.decoders.Put(s)
	}
	return gobzero.Restore(reflect.NewAt(g.t, p).Elem(), note)
}

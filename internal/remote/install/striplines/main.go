// Command striplines blanks, in a Go program for Linux, the tables that only a
// stack trace reads: files, lines and the layout of arguments. A release's agent
// then packs a sixth smaller. Its traces still name each function and offset,
// which `go tool addr2line` turns into lines with an unstripped build.
//
// The layout is that of pcHeader and _func in Go's package runtime.
package main

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"log"
	"math"
	"os"
)

var order = binary.LittleEndian

// header starts the section .gopclntab, and has the offsets of its parts.
type header struct {
	Magic                                     uint32
	_                                         uint32
	Functions, _, _                           uint64
	Names, Units, Files, Tables, FunctionList uint64
}

// function is the fixed part of a function's record. Offsets of its tables follow, and then those of its data.
type function struct {
	Entry, Name, Arguments, DeferReturn uint32
	StackTable, FileTable, LineTable    uint32
	Tables, Unit, FirstLine             uint32
	ID, Flags, _, Data                  uint8
}

const (
	knownMagic = 0xfffffff1
	// The positions, among a function's tables and data, of what describes its arguments.
	liveArgumentsTable                    = 3
	argumentLayoutData, liveArgumentsData = 5, 6
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: striplines PROGRAM")
	}
	if err := stripFile(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func stripFile(path string) error {
	program, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return err
	}
	section := file.Section(".gopclntab")
	if section == nil {
		return errors.New(path + " is not a Go program")
	}
	if err := strip(program[section.Offset:][:section.Size]); err != nil {
		return err
	}
	return os.WriteFile(path, program, 0o755)
}

// strip works in place, so that no offset changes.
func strip(section []byte) error {
	var h header
	if _, err := binary.Decode(section, order, &h); err != nil || h.Magic != knownMagic {
		return errors.New("this Go version lays out its tables in an unknown way")
	}
	tables, functions := section[h.Tables:h.FunctionList], section[h.FunctionList:]
	// Functions share tables, so all are blanked, and those that are needed put back.
	original := bytes.Clone(tables)
	clear(section[h.Units:h.FunctionList])
	for i := range h.Functions {
		needed, err := stripFunction(functions[order.Uint32(functions[8*i+4:]):])
		if err != nil {
			return err
		}
		for _, offset := range needed {
			copy(tables[offset:], firstTable(original[offset:]))
		}
	}
	return nil
}

// stripFunction rewrites a function's record, and returns the offsets of the tables that it still has.
func stripFunction(record []byte) (needed []uint32, err error) {
	var f function
	size, err := binary.Decode(record, order, &f)
	if err != nil {
		return nil, err
	}
	f.FileTable, f.LineTable, f.Unit, f.FirstLine = 0, 0, 0, 0
	if _, err := binary.Encode(record, order, f); err != nil {
		return nil, err
	}
	needed = []uint32{f.StackTable}
	tables, data := record[size:], record[size+4*int(f.Tables):]
	for i := range f.Tables {
		if i == liveArgumentsTable {
			order.PutUint32(tables[4*i:], 0)
		}
		needed = append(needed, order.Uint32(tables[4*i:]))
	}
	for _, i := range []uint8{argumentLayoutData, liveArgumentsData} {
		if i < f.Data {
			order.PutUint32(data[4*i:], math.MaxUint32)
		}
	}
	return needed, nil
}

// firstTable returns the table that data starts with: pairs of varints, up to a later pair that starts with zero.
func firstTable(data []byte) []byte {
	end := 0
	for end == 0 || data[end] != 0 {
		for range 2 {
			_, size := binary.Uvarint(data[end:])
			end += size
		}
	}
	return data[:end]
}

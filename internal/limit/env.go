package limit

import (
	"io/fs"

	"github.com/vicar/vicar/internal/rawjson"
)

// Env is all that a rule may know of a call besides its arguments.
type Env struct {
	Facts Facts
	// Free are the tool's arguments that are not targets.
	Free *rawjson.Paths
	// Pinned are the arguments that vicar filled in, which a rule need not name.
	Pinned []string
	// Writes says that the call changes something.
	Writes bool
	// Dir is the folder that the tool runs in, if the door knows it. Otherwise it is taken to be the policy's.
	Dir string
	// Disk is where `under` follows links and sees what a folder holds.
	Disk Disk
	// Private are files that `under` treats as excepted: the store and the admin token.
	Private []File
	// ReadOnly are files that `under` keeps writes away from: the policy.
	ReadOnly []File
}

// Disk is the look-ups that `under` makes.
type Disk interface {
	Lstat(path string) (fs.FileInfo, error)
	Readlink(path string) (string, error)
	ReadDir(path string) ([]fs.DirEntry, error)
}

// Facts are what the host has stated about a run. A value of this type is never changed.
type Facts map[string]*Fact

// Fact is one fact, indexed in case it is a long list.
type Fact struct {
	Value   rawjson.Value
	members valueSet
}

// NewFact indexes a fact's value.
func NewFact(value rawjson.Value) *Fact {
	fact := &Fact{Value: value}
	if value.Kind() == rawjson.List {
		fact.members = newValueSet(value)
	}
	return fact
}

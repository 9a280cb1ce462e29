package skill

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// NativeExt ends the name of a [NativeFile].
const NativeExt = ".native"

// NativePath returns where the [NativeFile] of a descriptor's file would be.
func NativePath(descriptor string) string {
	return strings.TrimSuffix(descriptor, filepath.Ext(descriptor)) + NativeExt
}

// NativeFile is a native description as it is saved beside its descriptor. It has one more member,
// "for", with the id and access of its skill. The two files change at different moments, and
// without that a private skill's text could be published with whatever descriptor came next.
type NativeFile struct {
	JSON []byte // compact, and without "for"

	owner nativeOwner
}

type savedNative struct {
	For    nativeOwner    `json:"for"`
	Native jsontext.Value `json:",embed"` // all the other members
}

type nativeOwner struct {
	ID     string `json:"id"`
	Access Access `json:"access"`
}

// EncodeNativeFile returns the indented text of the file for a skill's native description.
func EncodeNativeFile(e Entry, native []byte) ([]byte, error) {
	text, err := json.Marshal(savedNative{nativeOwner{e.ID, e.Access}, native}, jsontext.WithIndent("  "))
	return append(text, '\n'), err
}

// ParseNativeFile reads a file's text. Its error is a *ValidationError.
func ParseNativeFile(data []byte) (*NativeFile, error) {
	text, _, err := compactObject(data)
	if err != nil {
		return nil, err
	}
	var file savedNative
	err = json.Unmarshal(text, &file)
	if _, accessErr := ParseAccess(string(file.For.Access)); err != nil || accessErr != nil || file.For.ID == "" {
		return nil, nativeFault("/for", `{"id": ..., "access": ...}, as in the descriptor that it belongs to`)
	}
	if file.Native == nil {
		file.Native = jsontext.Value("{}")
	}
	_, native, err := ParseNative(file.Native)
	if err != nil {
		return nil, err
	}
	return &NativeFile{native, file.For}, nil
}

// CheckOwner returns a *ValidationError unless the file was written for this skill, with its access or a wider one.
func (f *NativeFile) CheckOwner(e Entry) error {
	widening := []Access{Private, Restricted, Public}
	switch {
	case f.owner.ID != e.ID:
		return wrongOwner("id", f.owner.ID, e.ID)
	case slices.Index(widening, e.Access) > slices.Index(widening, f.owner.Access):
		return wrongOwner("access", string(f.owner.Access), string(e.Access))
	}
	return nil
}

func wrongOwner(member, written, now string) error {
	return invalid(nil, Fault{
		Path: "/for/" + member,
		Message: fmt.Sprintf("this was written for the %s %q, and the descriptor beside it has %q; remove the file, or if its text may be published with that descriptor, change this member",
			member, clip(written), clip(now)),
		Expected: clip(now),
		Actual:   clip(written),
	})
}

package network

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFileOfRootsIsTheSameHoweverItWasSaved(t *testing.T) {
	block, _ := pem.Decode([]byte(publicRoots()))
	clean := encodePEM("CERTIFICATE", block.Bytes)
	read := func(content string) (string, error) {
		name := filepath.Join(t.TempDir(), "ca")
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return readRoots(name)
	}
	for name, content := range map[string]string{
		"a mark and CRLF": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(clean, "\n", "\r"),
		"no last newline": strings.TrimSpace(clean),
		"indented":        "  " + strings.ReplaceAll(clean, "\n", " \n  "),
		"with its key":    "Our authority\n" + encodePEM("PRIVATE KEY", []byte("key")) + clean,
		"DER":             string(block.Bytes),
	} {
		if got, err := read(content); got != clean || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	for _, content := range []string{"", clean[:len(clean)/2], "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00")} {
		if _, err := read(content); err == nil || !strings.Contains(err.Error(), "no certificate") {
			t.Errorf("%.40q gave %v", content, err)
		}
	}
}

func TestAValueIsOneLine(t *testing.T) {
	for typed, valid := range map[string]bool{"\ufeffkey\r\n": true, "\t \n": false, "key\nkey": false, "k\x00e\x00y": false} {
		if err := ValidateValue(typed); (err == nil) != valid || valid && cleanValue(typed) != "key" {
			t.Errorf("%q gave %q, %v", typed, cleanValue(typed), err)
		}
	}
}

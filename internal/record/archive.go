package record

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// JournalFile is where a sandbox's journal is kept on the host once the sandbox is gone.
func JournalFile(dir, id string) string { return filepath.Join(dir, id+".jsonl") }

// SaveJournal writes events, one JSON object to a line, and syncs them.
func SaveJournal(dir, id string, events []Event) error {
	var lines bytes.Buffer
	out := json.NewEncoder(&lines)
	for _, event := range events {
		if err := out.Encode(event); err != nil {
			return err
		}
	}
	return WriteFile(JournalFile(dir, id), lines.Bytes(), true)
}

// LoadJournal reads what SaveJournal wrote.
func LoadJournal(dir, id string) ([]Event, error) {
	file, err := os.Open(JournalFile(dir, id))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var events []Event
	for in := json.NewDecoder(file); in.More(); {
		var event Event
		if err := in.Decode(&event); err != nil {
			return nil, fmt.Errorf("event %d of %s is damaged: %w", len(events)+1, file.Name(), err)
		}
		events = append(events, event)
	}
	return events, nil
}

// partialPrefix begins the name of a file that WriteFile has not finished.
const partialPrefix = ".sandbox-partial-"

// WriteFile replaces a private file in one step, making its directory if need be.
func WriteFile(name string, data []byte, durable bool) error {
	dir := filepath.Dir(name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, partialPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if _, err = temp.Write(data); err == nil && durable {
		err = temp.Sync()
	}
	if closeErr := temp.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = os.Rename(temp.Name(), name)
	}
	// Windows cannot sync a directory.
	if err != nil || !durable || runtime.GOOS == "windows" {
		return err
	}
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer handle.Close()
	return handle.Sync()
}

// FindJournal gives the ID of the latest sandbox of a name that has a journal in dir, or "".
func FindJournal(dir, name string) string {
	var latest Event
	var found string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		id, ok := strings.CutSuffix(entry.Name(), ".jsonl")
		file, err := os.Open(filepath.Join(dir, entry.Name()))
		if err != nil {
			continue
		}
		var first Event
		if ok && json.NewDecoder(file).Decode(&first) == nil && first.Name == name && first.Time.After(latest.Time) {
			latest, found = first, id
		}
		file.Close()
	}
	return found
}

// SweepPartial removes the files under dir that a killed WriteFile left, and names them.
func SweepPartial(dir string, dryRun bool) (removed []string) {
	// No write takes this long, and one that did would fail cleanly at its rename.
	const patience = 5 * time.Second
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !strings.HasPrefix(entry.Name(), partialPrefix) {
			return nil
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > patience && (dryRun || os.Remove(name) == nil) {
			removed = append(removed, name)
		}
		return nil
	})
	return removed
}

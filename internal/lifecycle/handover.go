package lifecycle

import (
	"fmt"
	"os"
	"time"

	"terraform-provider-sandbox/internal/record"
)

// Terraform starts the provider afresh to refresh, to plan a destroy and to
// apply. A handover is a note from one of those processes to the next, which
// know each other by their parent. Losing one costs only time, and Destroy reads none.

// removalPlanned is the topic of the note that a plan lets a sandbox go.
const removalPlanned = "removal"

func (m *Manager) handoverFile(id, topic string) string { return m.places.file(id, "\x00"+topic) }

func signed(note string) string { return fmt.Sprintf("%d %s", os.Getppid(), note) }

func (m *Manager) handOver(id, topic, note string) {
	if m.options.Terraform && !m.bystander {
		_ = record.WriteFile(m.handoverFile(id, topic), []byte(signed(note)), false)
	}
}

// handedOver reports whether this Terraform command left just this note, and how long ago.
func (m *Manager) handedOver(id, topic, note string) (age time.Duration, ok bool) {
	name := m.handoverFile(id, topic)
	data, _ := os.ReadFile(name)
	info, err := os.Stat(name)
	if err != nil || !m.options.Terraform {
		return 0, false
	}
	return time.Since(info.ModTime()), string(data) == signed(note)
}

func (m *Manager) withdraw(id, topic string) { _ = os.Remove(m.handoverFile(id, topic)) }

package units

import (
	"strings"
	"testing"
	"time"
)

func TestParseDurationReadsWhatPeopleType(t *testing.T) {
	for spelled, want := range map[string]time.Duration{
		"0": 0, "0s": 0, "0d": 0,
		"500ms": 500 * time.Millisecond, "90s": 90 * time.Second, "1h30m": 90 * time.Minute, "1.5h": 90 * time.Minute,
		"30d": 720 * time.Hour, "1.5d": 36 * time.Hour, "2d12h": 60 * time.Hour, "1d1s": 24*time.Hour + time.Second,
		"36500d": MaxDuration,
	} {
		if got, err := ParseDuration(spelled); got != want || err != nil {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", spelled, got, err, want)
		}
	}
}

func TestParseDurationSaysWhatIsWrong(t *testing.T) {
	for want, spellings := range map[string][]string{
		"is not a duration": {"", "10", "d", "10 m", " 10m", "10min", "1w", "1D", "1h1d", "1d1d", "1,5h", "-1d"},
		"is negative":       {"-5s", "1d-1h"},
		"is too long":       {"36501d", "36500d1s", strings.Repeat("9", 400) + "d"},
	} {
		for _, spelled := range spellings {
			if _, err := ParseDuration(spelled); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("ParseDuration(%q) gave %v; want an error that it %s", spelled, err, want)
			}
		}
	}
}

func TestFormatDurationIsExact(t *testing.T) {
	for d, want := range map[time.Duration]string{
		0: "0s", 250 * time.Millisecond: "250ms", 90 * time.Second: "1m30s", time.Hour: "1h",
		30 * day: "30d", day + 1500*time.Millisecond: "1d1.5s",
	} {
		got := FormatDuration(d)
		if back, err := ParseDuration(got); got != want || back != d || err != nil {
			t.Errorf("FormatDuration(%v) = %q, which reads as %v, %v; want %q", d, got, back, err, want)
		}
	}
}

func TestRoughDurationKeepsTwoUnits(t *testing.T) {
	for d, want := range map[time.Duration]string{
		1234 * time.Millisecond: "1.2s", 61400 * time.Millisecond: "1m1s", 2*time.Hour + 100*time.Second: "2h2m",
		29*day + 5*time.Hour + 10*time.Minute: "29d5h", 30*day - time.Second: "30d",
	} {
		if got := RoughDuration(d); got != want {
			t.Errorf("RoughDuration(%v) = %q, want %q", d, got, want)
		}
	}
}

func TestParseSizeTakesEveryUnitAsAPowerOf1024(t *testing.T) {
	for want, spellings := range map[int64][]string{
		100:       {"100", "100b", "100B"},
		1 << 10:   {"1k", "1KB", "1KiB"},
		512 << 20: {"512m", "512M", "512mb", "512MiB", "512Mi", "512 MB", "0.5g"},
		2 << 30:   {"2g", "2GiB", "2Gi", "2gib", "2048m"},
		1 << 40:   {"1t"},
	} {
		for _, spelled := range spellings {
			if got, err := ParseSize(spelled); got != want || err != nil {
				t.Errorf("ParseSize(%q) = %d, %v; want %d", spelled, got, err, want)
			}
		}
	}
}

func TestParseSizeRefusesWhatIsNotASize(t *testing.T) {
	for _, spelled := range []string{"", "m", "-1m", "1e3", "0x10", "inf", "NaN", "1,5g", "2 gigs", "2i", " 2g", "999999999999p"} {
		if got, err := ParseSize(spelled); err == nil {
			t.Errorf("ParseSize(%q) = %d, want an error", spelled, got)
		}
	}
}

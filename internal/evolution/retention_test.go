package evolution

import (
	"strings"
	"testing"
	"time"
)

func TestRetentionsAsPeopleWriteThem(t *testing.T) {
	for want, texts := range map[time.Duration][]string{
		30 * day: {"30d", "30D", " 30 days ", "30days", "720h", "720h0m0s", "P30D", "4w2d", "4 weeks 2 days", "interval 30 days",
			"030d", "2592000s"},
		36 * time.Hour:   {"1.5d", "1d12h", "P1DT12H", "36 Hours"},
		90 * time.Minute: {"1h30m", "1h 30m", "90min", "90 minutes", "PT90M", "PT1H30M", "90m0s"},
	} {
		for _, text := range texts {
			if got, err := ParseRetention(text); got != want || err != nil {
				t.Errorf("%q is %v, with the error %v; want %v", text, got, err, want)
			}
		}
	}
	for says, texts := range map[string][]string{
		"minutes or months":   {"6m", "6M", "6 m", "1d6m"},
		"vary in length":      {"1mo", "3 months", "1y", "1 Year", "P1M", "P1Y", "1y6m"},
		"a number and a unit": {"", "30", "d", "-1d", "1,5d", "30d30d", "1e3d", "never", "P", "30ms", "30d!", strings.Repeat("1d", 99)},
		"at least a second":   {"0d", "0s", "0.1s"},
		"over 36500 days":     {"99999999999999999999d"},
	} {
		for _, text := range texts {
			if got, err := ParseRetention(text); err == nil || !strings.Contains(err.Error(), says) {
				t.Errorf("%q is %v, with the error %v; want one that says %q", text, got, err, says)
			}
		}
	}
}

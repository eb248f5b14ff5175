package config

import (
	"regexp"

	"writ.example/writ/internal/x/invalid"
)

type metrics struct {
	Token string `yaml:"token"`
}

func (m metrics) validate() error {
	if valid, _ := regexp.MatchString(`^([!-~]{16,})?$`, m.Token); !valid {
		return invalid.Errorf("token", "must be at least 16 printable ASCII characters, without spaces")
	}
	return nil
}

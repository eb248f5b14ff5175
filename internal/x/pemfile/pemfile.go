// Package pemfile reads certificate authorities from a file.
package pemfile

import (
	"crypto/x509"
	"fmt"

	"writ.example/writ/internal/x/textfile"
)

const maxBytes = 8 << 20

// AddCertificates adds those in a file to a pool. It is an error if there is none.
func AddCertificates(pool *x509.CertPool, path string) error {
	text, err := textfile.Read(path, maxBytes)
	if err == nil {
		text, err = textfile.Decode(path, text)
	}
	if err == nil && !pool.AppendCertsFromPEM(text) {
		return fmt.Errorf("%s holds no PEM certificate", path)
	}
	return err
}

package client

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"

	"writ.example/writ/internal/x/direct"
	"writ.example/writ/internal/x/pemfile"
	"writ.example/writ/toolset"
)

// TLSFiles are the PEM files with which a client and its gateway know each other. Each may be empty.
type TLSFiles struct {
	Cert string `json:"cert,omitzero"`
	Key  string `json:"key,omitzero"`
	// CA is trusted beside the system's authorities.
	CA string `json:"ca,omitzero"`
}

// OrEnvironment returns the files that the environment names, and for the rest, f's.
func (f TLSFiles) OrEnvironment() TLSFiles {
	if cert, key := os.Getenv("WRIT_CLIENT_CERT"), os.Getenv("WRIT_CLIENT_KEY"); cert != "" || key != "" {
		f.Cert, f.Key = cert, key
	}
	if ca := os.Getenv("WRIT_CA_CERT"); ca != "" {
		f.CA = ca
	}
	return f
}

// Transport returns one that uses the files.
func (f TLSFiles) Transport() (_ http.RoundTripper, err error) {
	transport, config := toolset.NewTransport(), &tls.Config{}
	transport.TLSClientConfig = config
	if (f.Cert == "") != (f.Key == "") {
		return nil, errors.New("WRIT_CLIENT_CERT and WRIT_CLIENT_KEY go together")
	}
	if f.Cert != "" {
		// Each connection reads the files, so a process outlives the renewal of its certificate.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			certificate, err := tls.LoadX509KeyPair(f.Cert, f.Key)
			return &certificate, err
		}
		if _, err := config.GetClientCertificate(nil); err != nil {
			return nil, fmt.Errorf("load the client certificate: %w", err)
		}
	}
	if f.CA != "" {
		if config.RootCAs, err = x509.SystemCertPool(); err == nil {
			err = pemfile.AddCertificates(config.RootCAs, f.CA)
		}
		if err != nil {
			return nil, fmt.Errorf("load the gateway's certificate authority: %w", err)
		}
	}
	return direct.New(transport), nil
}

package pmi

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math/big"
	"time"

	"github.com/verbena-mpi/verbena/internal/textfile"
)

const (
	// minSecret is needed because whoever connects to rank 0 sees a public key, against which guesses can be tried offline.
	minSecret = 16
	maxSecret = 1 // MiB
)

// readSecret ignores what editors add: a byte order mark, and white space at either end.
func readSecret(path string) ([]byte, error) {
	secret, err := textfile.Read(path, maxSecret)
	if err != nil {
		return nil, err
	}
	if secret = bytes.TrimSpace(secret); len(secret) < minSecret {
		return nil, fmt.Errorf("the secret in %s has %d bytes, and needs %d: make one with openssl rand -hex 32",
			path, len(secret), minSecret)
	}
	return secret, nil
}

// tlsFor returns the configuration of both ends. Each derives the same key and certificate from the secret, and trusts no
// other.
func tlsFor(secret []byte) (*tls.Config, error) {
	const name = "verbena"
	seed, err := hkdf.Key(sha256.New, secret, nil, "verbena meeting", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{name},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true,
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		ServerName:   name, RootCAs: trusted,
		ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: trusted,
	}, nil
}

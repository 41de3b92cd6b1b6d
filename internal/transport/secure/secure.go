// Package secure turns a shared secret into mutual TLS, with no certificates to manage.
//
// Both ends derive the same Ed25519 key from the secret, and accept only a peer
// that proves it holds that key. Anyone who connects to a server sees the public
// key and can test guesses against it, so the secret must be long and random.
package secure

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"time"
)

// Variable is the environment variable that holds a user's secret.
const Variable = "XGBRUN_SECRET"

// MinLength is the fewest bytes in the secret of an agent.
const MinLength = 16

// ErrOtherSecret is the error for a peer with another key.
var ErrOtherSecret = errors.New("the two ends do not have the same secret")

// Config returns the TLS configuration for either end.
func Config(secret string) (*tls.Config, error) {
	seed, err := hkdf.Key(sha256.New, []byte(secret), nil, "xgbrun tls 1", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{NotAfter: time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		// Names and authorities mean nothing here. The key is checked below.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			// A server that does not require a certificate must itself refuse clients that have none.
			if len(state.PeerCertificates) > 0 && !key.Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey) {
				return ErrOtherSecret
			}
			return nil
		},
	}, nil
}

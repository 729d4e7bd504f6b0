# Members use a certificate from cert-manager in place of the operator's own CA. Whoever holds a
# certificate from the same CA can act as a member, so the ensemble gets a CA of its own.
# For a namespace other than `default`, change it in `dnsNames`.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: self-signed
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: zk-authority
spec:
  isCA: true
  commonName: zk-authority
  secretName: zk-authority
  duration: 87600h
  privateKey: { algorithm: ECDSA, rotationPolicy: Never }
  issuerRef: { name: self-signed }
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: zk-authority
spec:
  ca:
    secretName: zk-authority
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: zk-members
spec:
  # Not `zk-tls` or `zk-ca`, which are the operator's.
  secretName: zk-members
  dnsNames: ["*.zk-peers.default.svc"]
  usages: [digital signature, server auth, client auth]
  privateKey: { algorithm: ECDSA, encoding: PKCS8 }
  issuerRef: { name: zk-authority }
---
apiVersion: paddock.dev/v1alpha1
kind: Ensemble
metadata:
  name: zk
spec:
  internalTls:
    secretName: zk-members

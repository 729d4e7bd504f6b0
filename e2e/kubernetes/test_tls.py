"""Mutual TLS is on unasked, and its certificates change under running members."""

import socket
import ssl
from contextlib import suppress

import pytest
from certificates import (
    create_own_secret,
    fingerprint,
    is_issued_by,
    mounted,
    presented,
    switch_secret,
    wait_until_presented,
)
from kube import hold, wait_until
from members import PEER_PORT

TLS_ALERT = b"\x15"


def test_the_admin_api_and_the_peer_port_refuse_a_caller_with_no_certificate(zk):
    zk.found(replicas=1)
    member = zk.member(0)
    assert member.request("POST", "/v1/ensemble/changes", "{}")[0] in (401, 403)

    with socket.create_connection(member.address(PEER_PORT), 5) as plain:
        plain.sendall(b"this is plain text\n")
        with suppress(ConnectionResetError):
            assert plain.recv(1) in (TLS_ALERT, b"")

    anonymous = ssl.create_default_context(cadata="\n".join(mounted(zk, "truststore.pem")))
    anonymous.check_hostname = False
    with anonymous.wrap_socket(socket.create_connection(member.address(PEER_PORT), 5)) as peer:
        assert fingerprint(peer.getpeercert(binary_form=True)) == presented(member.status())
        with pytest.raises((ssl.SSLError, ConnectionResetError)):
            peer.recv(1)


@pytest.mark.thorough
def test_certificates_and_their_ca_are_renewed_under_load_with_no_restart(zk, load, tmp_path):
    # Certificates are due every 80 s, and the CA after 240 s.
    zk.found(internalTls={"certificateLifetime": "2m", "caLifetime": "6m"})
    (first_ca,) = mounted(zk, "truststore.pem")
    assert is_issued_by(mounted(zk, "keystore.pem")[0], first_ca, tmp_path)

    def certificate_from_another_ca():
        certificate = mounted(zk, "keystore.pem")[0]
        return None if is_issued_by(certificate, first_ca, tmp_path) else certificate

    with load.running(), zk.restarting_nothing():
        wait_until_presented(zk, wait_until(certificate_from_another_ca, "a new CA", seconds=360))
    assert load.drops == []
    assert load.leader_changes == 0
    for member in zk.members():
        sightings = [it for it in load.sightings if it.pod == member.pod and it.status]
        assert len({presented(it.status) for it in sightings}) >= 3
        assert all(it.status["tls"]["expiresAt"] > it.at for it in sightings)
    zk.wait_for_events("CertificatesWritten")

    # Open links outlive their certificates, so only new handshakes show that these work.
    zk.roll()


@pytest.mark.thorough
def test_switching_to_a_users_own_secret_and_back_restarts_nothing(zk, load, tmp_path):
    zk.found()
    own = create_own_secret(zk, tmp_path)
    with load.running():
        switch_secret(zk, own)
        assert mounted(zk, "keystore.pem")[0] == (tmp_path / "tls.crt").read_text().strip()
        # A newcomer needs handshakes with its peers, and the operator one with the leader.
        zk.scale(4)
        switch_secret(zk, None)
        zk.scale(5)
    assert load.drops == []


@pytest.mark.thorough
def test_a_users_certificate_for_another_name_is_reported_and_not_used(zk, tmp_path):
    zk.found(replicas=1)
    keystore = mounted(zk, "keystore.pem")
    zk.patch(internalTls={"secretName": create_own_secret(zk, tmp_path, "other.invalid")})
    zk.wait_for("Progressing", "True", "CertificateInvalid")
    hold(lambda: mounted(zk, "keystore.pem") == keystore, "the same certificate", seconds=3)
    zk.wait_for("Ready", "True", "QuorumServing")

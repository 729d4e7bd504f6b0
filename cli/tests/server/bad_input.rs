//! What a misbehaving client costs: its own connection, at most.

use paddock_server::wire::{ErrorCode, OpCode};

use crate::support::raw::{LONG_TIMEOUT, Request};
use crate::support::{Ensemble, until};

const FRAME_BYTES_MAX: usize = 1_048_575;

#[tokio::test]
async fn the_largest_frame_is_replicated_and_one_byte_more_costs_the_connection() {
    let ensemble = Ensemble::running(3).await;
    let member = &ensemble[1];
    let (mut bystander, mut sender) = (member.connection().await, member.dial().await);
    let session = sender.open_session(LONG_TIMEOUT).await.unwrap();
    let header_bytes = 2 * size_of::<i32>();
    let largest =
        "x".repeat(FRAME_BYTES_MAX - header_bytes - Request::set_data("/", "").body.len());
    let client = sender.address();

    sender.call(Request::set_data("/", &largest)).await;
    sender.send([Request::set_data("/", format!("{largest}x"))]).await;

    assert_eq!(sender.receive().await, None);
    member.prints(&[&client, "1048576 bytes", "jute.maxbuffer"]).await;
    assert!(bystander.call(Request::get_data("/")).await.text() == largest);
    assert_eq!(member.dial().await.resume(session).await, Some(session));
    ensemble.converge().await;
}

#[tokio::test]
async fn a_broken_frame_costs_only_its_connection_and_is_logged() {
    let ensemble = Ensemble::running(1).await;
    let server = &ensemble[1];
    let mut bystander = server.connection().await;
    let cases: [(&[u8], &str); 5] = [
        (b"\0\0\0\0", "a frame of 0 bytes"),
        (b"\0\0\0\x03abc", "a frame of 3 bytes"),
        (b"\xff\xff\xff\xfb", "a frame of -5 bytes"),
        (b"\x7f\xff\xff\xff", "a frame of 2147483647 bytes"),
        (b"GET / HTTP/1.1\r\n\r\n", "a frame of 1195725856 bytes"),
    ];

    for (bytes, logged) in cases {
        // In place of the handshake, and after it.
        for mut connection in [server.dial().await, server.connection().await] {
            let client = connection.address();
            connection.send_bytes(bytes).await;
            assert_eq!(connection.receive().await, None, "{logged}");
            server.prints(&[&client, logged]).await;
            bystander.call(Request::set_data("/", logged)).await;
        }
    }
}

#[tokio::test]
async fn an_undecodable_body_is_refused_and_the_connection_stays() {
    let ensemble = Ensemble::running(3).await;

    for opcode in [OpCode::GetData, OpCode::SetData, OpCode::Create, OpCode::Multi] {
        let mut connection = ensemble[1].connection().await;
        connection.send([Request { opcode, body: vec![0x7f; 5] }]).await;

        let reply = connection.receive().await.unwrap();
        assert_eq!(reply.error, ErrorCode::Marshalling as i32, "{opcode:?}");
        ensemble[1].prints(&[&connection.address(), "a frame of 13 bytes"]).await;
        connection.call(Request::set_data("/", "still here")).await;
    }
    ensemble.converge().await;
}

#[tokio::test]
async fn max_client_cnxns_turns_away_one_too_many_until_another_leaves() {
    let mut ensemble = Ensemble::new(1).await;
    ensemble.set("maxClientCnxns", "2");
    ensemble.start().await;
    let server = &ensemble[1];
    let (mut staying, leaving) = (server.connection().await, server.connection().await);

    let mut third = server.dial().await;
    let client = third.address();
    assert_eq!(third.open_session(LONG_TIMEOUT).await, None);
    server.prints(&[&client, "maxClientCnxns"]).await;
    staying.call(Request::ping()).await;

    drop(leaving);
    until("room", async || server.dial().await.open_session(LONG_TIMEOUT).await.is_some()).await;
}

use super::*;

const JAAS: &str = "java.security.auth.login.config=/jaas";

/// The settings and the warnings, with blanks between `lines`.
fn parse(lines: &str) -> Result<(AuthConfig, Vec<String>), String> {
    let read = |path: &Path| match path.to_str() {
        Some("zoo.cfg") => Ok(lines.replace(' ', "\n").into()),
        Some("/jaas") => {
            Ok(br#"Server { a.DigestLoginModule required user_a="hunter2"; };"#.into())
        }
        Some("/broken") => Ok(b"Server {\n a.DigestLoginModule required user_a=\"hunter2".into()),
        Some("/empty") => Ok(Vec::new()),
        _ => Err(io::ErrorKind::NotFound.into()),
    };
    let mut file = Properties::read(Path::new("zoo.cfg"), &read).unwrap();
    let config = take(&mut file, &read).map_err(|error| error.to_string())?;
    Ok((config, file.into_warnings()))
}

#[test]
fn a_jaas_file_turns_sasl_on_if_it_has_the_section() {
    let (config, warnings) = parse(&format!("{JAAS} sessionRequireClientSASLAuth=true")).unwrap();
    assert!(config.sasl.is_some() && warnings.is_empty());
    assert_eq!(config.required_schemes, ["sasl"]);
    assert!(!format!("{config:?}").contains("hunter2"));

    for lines in ["java.security.auth.login.config=/empty", &format!("{JAAS} sasl.serverconfig=S")]
    {
        let (config, warnings) = parse(lines).unwrap();
        assert!(config.sasl.is_none() && warnings[0].contains("SASL is off"), "{lines}");
    }
}

#[test]
fn what_cannot_be_honoured_stops_the_start() {
    let cases = [
        ("authProvider.1=com.example.Ldap", "does not support this provider"),
        ("quorum.auth.enableSasl=true", "set sslQuorum=true"),
        ("sessionRequireClientSASLAuth=true", "no client could authenticate"),
        ("enforce.auth.enabled=true", "enforce.auth.schemes is not set"),
        ("enforce.auth.enabled=true enforce.auth.schemes=,", "enforce.auth.schemes is not set"),
        ("enforce.auth.enabled=true enforce.auth.schemes=x509,ldap", "expected sasl, x509"),
        ("DigestAuthenticationProvider.digestAlg=MD5", "expected SHA1"),
        ("java.security.auth.login.config=/none", "/none: cannot read this file"),
        ("java.security.auth.login.config=/broken", "/broken:2: expected a closing quote"),
        (&format!("{JAAS} java.security.krb5.conf=/none"), "/none: cannot read this file"),
        (&format!("{JAAS} security.auth_to_local=RULE"), "rule 1: expected DEFAULT"),
    ];
    for (lines, expected) in cases {
        let message = parse(lines).unwrap_err();
        assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
    }
}

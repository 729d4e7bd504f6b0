#![no_main]

paddock_fuzz::target!(CONNECTION);

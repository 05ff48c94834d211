//! Tally keeps a sum for each room. It is written from docs/abi.md, with no
//! crates and no WASI. README.md has the command that builds it.

use std::cell::RefCell;

const SCHEMA: &str = r#"<schema name="tally">
  <message name="Add" from="client" reply="Total"><field name="n" type="int64"/></message>
  <message name="Total"><field name="sum" type="int64"/><field name="by" type="account"/></message>
  <class name="Counter"><field name="sum" type="int64"/></class>
</schema>"#;

// Effects and queries.
const REPLY: u8 = 6;
const SET: u8 = 16;
const REFUSE: u8 = 32;
const ENSURE: u8 = 50;

// Where things lie in a struct, the envelope and an object.
const FIRST_FIELD: usize = 3;
const SENDER: usize = 32;
const OBJECT_ID: usize = 7;
const OBJECT_FIELDS: usize = 30;

#[link(wasm_import_module = "thwonk_v1")]
extern "C" {
    fn refuel();
    fn exchange(request: *const u8, request_len: usize, answer: *mut u8, answer_cap: usize) -> i32;
}

// Both must stay in place after the export that fills them has returned.
thread_local! {
    static INBOX: RefCell<Vec<u8>> = RefCell::new(Vec::new());
    static OUTBOX: RefCell<Vec<u8>> = RefCell::new(Vec::new());
}

/// Writes msgpack. The host takes any spelling, so one of each kind will do.
#[derive(Default)]
struct Writer(Vec<u8>);

impl Writer {
    fn put(mut self, tag: u8, bytes: &[u8]) -> Self {
        self.0.push(tag);
        self.0.extend_from_slice(bytes);
        self
    }
    fn array(self, length: u16) -> Self {
        self.put(0xdc, &length.to_be_bytes())
    }
    fn map(self, length: u16) -> Self {
        self.put(0xde, &length.to_be_bytes())
    }
    fn nil(self) -> Self {
        self.put(0xc0, &[])
    }
    fn int(self, n: impl Into<i64>) -> Self {
        self.put(0xd3, &n.into().to_be_bytes())
    }
    fn id(self, id: u64) -> Self {
        self.put(0xcf, &id.to_be_bytes())
    }
    fn text(self, text: impl AsRef<[u8]>) -> Self {
        let mut writer = self.put(0xdb, &(text.as_ref().len() as u32).to_be_bytes());
        writer.0.extend_from_slice(text.as_ref());
        writer
    }
    /// Hands the bytes to the host as a span.
    fn finish(self) -> u64 {
        let span = (self.0.as_ptr() as u64) << 32 | self.0.len() as u64;
        OUTBOX.with(|outbox| outbox.replace(self.0));
        span
    }
}

/// Returns the bytes that follow the tag of the canonical value at an offset.
fn after_tag<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    bytes[offset + 1..][..N].try_into().unwrap()
}

fn text_at(bytes: &[u8], offset: usize) -> &[u8] {
    &bytes[offset + 5..][..u32::from_be_bytes(after_tag(bytes, offset)) as usize]
}

fn type_id(name: &str) -> u32 {
    name.bytes().fold(2166136261, |hash, byte| (hash ^ byte as u32).wrapping_mul(16777619))
}

/// Returns the answer to a query, or None if the call has failed.
fn ask(query: Writer) -> Option<Vec<u8>> {
    let (mut request, mut answer) = (query.0, vec![0; 32]);
    loop {
        let length = unsafe { exchange(request.as_ptr(), request.len(), answer.as_mut_ptr(), answer.len()) };
        let length = usize::try_from(length).ok()?;
        let fitted = length <= answer.len();
        answer.resize(length, 0);
        if fitted {
            return Some(answer);
        }
        request.clear();
    }
}

/// The one listener, which handles tally.Add.
fn add(message: &[u8], envelope: &[u8]) -> Option<Writer> {
    let counter = ask(Writer::default().array(4).int(ENSURE).int(type_id("tally.Counter")).text("").nil())?;
    let id = u64::from_be_bytes(after_tag(&counter, OBJECT_ID));
    let before = i64::from_be_bytes(after_tag(&counter, OBJECT_FIELDS + FIRST_FIELD));
    let n = i64::from_be_bytes(after_tag(message, FIRST_FIELD));

    let effects = Writer::default();
    Some(match before.checked_add(n) {
        None => effects.array(2).int(REFUSE).text("the sum would overflow"),
        Some(sum) => {
            let effects = effects.array(4).int(SET).id(id).int(0).int(sum);
            let effects = effects.array(5).int(REPLY).int(type_id("tally.Total")).text("").int(0);
            effects.array(2).int(sum).text(text_at(envelope, SENDER))
        }
    })
}

#[no_mangle]
pub extern "C" fn thwonk_describe() -> u64 {
    // This keeps the import, which the host's metering needs.
    unsafe { refuel() };
    let manifest = Writer::default().map(3).text("name").text("tally").text("schema").text(SCHEMA);
    let listeners = manifest.text("listeners").array(1);
    listeners.map(2).text("name").text("add").text("type").text("tally.Add").finish()
}

#[no_mangle]
pub extern "C" fn thwonk_reserve(size: usize) -> *mut u8 {
    INBOX.with(|inbox| {
        let mut inbox = inbox.borrow_mut();
        inbox.resize(size, 0);
        inbox.as_mut_ptr()
    })
}

#[no_mangle]
pub extern "C" fn thwonk_handle(_listener: u32, offer_len: usize, message_len: usize) -> u64 {
    INBOX.with(|inbox| {
        let inbox = inbox.borrow();
        let (message, envelope) = inbox[offer_len..].split_at(message_len);
        add(message, envelope).unwrap_or_default().finish()
    })
}

extern "C" {
    fn adler32(data: *const u8, size: usize) -> u32;
}

fn main() {
    for word in std::env::args().skip(1) {
        println!("{:08x}", unsafe { adler32(word.as_ptr(), word.len()) });
    }
}

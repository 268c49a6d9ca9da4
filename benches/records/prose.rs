//! Varied text, the same on every run.

const WORDS: &str = "the a to of and in is that it for with this now when so because I will have test tests \
    function module request handler cache parser error returns value config migration query index retry \
    timeout session token build fails passes change update remove rename `Result` `main()` `--force` \
    \"quoted\" **note** naïve → — src/lib.rs C:\\temp 404 v2.1";

pub struct Prose {
    pub random: fastrand::Rng,
    words: Vec<&'static str>,
}

impl Prose {
    pub fn new() -> Self {
        Self { random: fastrand::Rng::with_seed(1), words: WORDS.split_whitespace().collect() }
    }

    /// From `least` to `most`, with as many in each doubling: most are small, and a few are large.
    pub fn amount(&mut self, least: usize, most: usize) -> usize {
        (least as f64 * (most as f64 / least as f64).powf(self.random.f64())) as usize
    }

    pub fn line(&mut self, least: usize, most: usize) -> String {
        let (mut line, bytes) = (String::from(self.word()), self.amount(least, most));
        while line.len() < bytes {
            line.extend([" ", self.word()]);
        }
        line
    }

    pub fn paragraphs(&mut self, least: usize, most: usize) -> String {
        let (mut text, bytes) = (self.line(20, least), self.amount(least, most));
        while text.len() < bytes {
            text.extend([["\n\n", "\n- "][self.random.usize(..2)], &self.line(30, 300)]);
        }
        text
    }

    fn word(&mut self) -> &'static str {
        self.words[self.random.usize(..self.words.len())]
    }
}

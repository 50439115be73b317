// For train.py: iterators, collections, channels and formatting, which rustc instantiates here.
use std::collections::{BTreeMap, BinaryHeap, HashMap, VecDeque};
use std::io::{self, BufRead};
use std::{sync::mpsc, thread};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Token {
    Number(i64),
    Word(String),
    List(Vec<Token>),
}

fn token(text: &str) -> Token {
    if text.contains(',') {
        return Token::List(text.split(',').map(token).collect());
    }
    text.parse().map_or_else(|_| Token::Word(text.to_lowercase()), Token::Number)
}

fn main() -> io::Result<()> {
    let (send, receive) = mpsc::channel::<Token>();
    let counter = thread::spawn(move || {
        let mut counts = HashMap::<Token, usize>::new();
        receive.iter().for_each(|one| *counts.entry(one).or_default() += 1);
        counts
    });
    let mut last = VecDeque::new();
    for line in io::stdin().lock().lines() {
        let line = line?;
        line.split_whitespace().for_each(|word| send.send(token(word)).unwrap());
        last.push_front(line);
        last.truncate(3);
    }
    drop(send);
    let mut by_count = BTreeMap::<usize, Vec<Token>>::new();
    for (one, count) in counter.join().unwrap() {
        by_count.entry(count).or_default().push(one);
    }
    by_count.values_mut().for_each(|tokens| tokens.sort());
    by_count.retain(|count, _| *count > 1);
    let top: BinaryHeap<_> = by_count.into_iter().collect();
    println!("{:#?} {last:?}", top.into_sorted_vec());
    Ok(())
}

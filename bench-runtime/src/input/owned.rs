use super::source::Input;

/// A built value, which is disposed of as its type asks. A plain drop would not do for a window on the GPU.
pub(super) struct Owned<I> {
    value: Option<I>,
    dispose: fn(I),
}

const PRESENT: &str = "it is taken only at the end";

impl<I> Owned<I> {
    pub(super) fn new(value: I) -> Self
    where
        I: Input,
    {
        Self { value: Some(value), dispose: I::ORIGIN.dispose }
    }

    pub(super) fn get(&self) -> &I {
        self.value.as_ref().expect(PRESENT)
    }

    pub(super) fn get_mut(&mut self) -> &mut I {
        self.value.as_mut().expect(PRESENT)
    }

    pub(super) fn into_inner(mut self) -> I {
        self.value.take().expect(PRESENT)
    }
}

impl<I> Drop for Owned<I> {
    fn drop(&mut self) {
        self.value.take().map(self.dispose);
    }
}

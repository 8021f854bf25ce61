//! Which stream takes a step's work, and what that work has to follow.

use omptarget_plugin_api::Direction;

use super::construct::Construct;
use super::visibility;
use crate::error::Result;
use crate::events::{ConstructKind, Event, Needs, is_needed, is_observed};
use crate::exit::is_exiting;
use crate::lane::Lane;

impl Construct {
    /// After planning a step whose copies go in that direction, and before any of its work. If the
    /// host cannot see that work it goes to the backlog, and else it follows the backlog.
    ///
    /// # Safety
    /// The segments' host memory is valid.
    #[inline]
    pub(super) unsafe fn choose_stream(&mut self, direction: Direction) -> Result<()> {
        if !self.lane.stream.is_synchronous() {
            self.refuse_device_addresses()?;
            if self.open.backlog.is_some() || is_needed(Needs::VISIBILITY) {
                // SAFETY: the caller's promise.
                unsafe { self.run_ahead_if_unseen(direction) }?;
            }
        }
        self.follow_tickets()
    }

    unsafe fn run_ahead_if_unseen(&mut self, direction: Direction) -> Result<()> {
        let (device, open, lane) = (self.device, self.open, &mut *self.lane);
        if direction == Direction::ToDevice && !lane.policy.shares_memory {
            // SAFETY: the caller vouches for the segments.
            unsafe { visibility::note_foreign_addresses(device, open, lane) };
        }
        let is_self_contained = lane.site.construct.is_some()
            && (direction == Direction::ToDevice
                || lane.plan.segments.is_empty() && lane.plan.sections.is_empty())
            && visibility::is_self_contained(lane);
        // Whoever hands out an address notes that first, and then follows the backlog.
        let backlog = open.backlog.as_ref().map(|backlog| backlog.lock());
        let is_unseen = is_self_contained && !visibility::are_addresses_held(open);
        match backlog {
            // Listeners are told of each construct's work before its end. Nothing waits after exit.
            Some(mut backlog) if is_unseen && !is_observed() && !is_exiting() => {
                backlog.lend(&mut lane.stream);
                self.ahead = Some(backlog);
            }
            Some(mut backlog) => backlog.hold_back(&mut lane.stream, &mut lane.followed)?,
            None => {}
        }
        if is_unseen && device.could_run_ahead() {
            self.emit(Event::Unseen);
        }
        Ok(())
    }

    /// Gives the backlog its stream back, with the step's work in it.
    #[inline]
    pub(super) fn leave_backlog(&mut self) {
        if let Some(mut backlog) = self.ahead.take() {
            let Lane { site, stream, .. } = &mut *self.lane;
            let is_region = site.construct == Some(ConstructKind::Target);
            backlog.take_back(stream, is_region.then_some((site.kernel, site.location)));
        }
    }

    pub(super) fn follow_backlog(&mut self) -> Result<()> {
        if let Some(backlog) = &self.open.backlog {
            let Lane {
                stream, followed, ..
            } = &mut *self.lane;
            backlog.lock().hold_back(stream, followed)?;
        }
        Ok(())
    }

    /// Has the stream follow the transfers of other constructs that the latest step needs.
    #[inline]
    pub(super) fn follow_tickets(&mut self) -> Result<()> {
        let Lane { plan, stream, .. } = &mut *self.lane;
        for ticket in plan.follows.drain(..) {
            stream.follow(&self.open.lanes.issuer(ticket).beacon)?;
        }
        Ok(())
    }
}
